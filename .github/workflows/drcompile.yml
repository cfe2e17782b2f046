# drcompile template 2. `drcompile init --update` reads this line.
name: Dr. Compile

# All but merge_group run the default branch's copy of this file. No job that can write runs a
# pull request's code.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [Dr. Compile wake-up, Dr. Compile trunk]
    types: [completed]
  merge_group:
  # These two refresh the statuses of open pull requests.
  push:
    branches: ["main"]
    paths: [pyproject.toml, .github/workflows/drcompile.yml]
  workflow_dispatch:

permissions: {}

env:
  # The default branch's action gates every change, even one to the action. `uses: $/` would take
  # a merge queue's own.
  ACTION_REF: ${{ github.event_name == 'merge_group' && 'main' || github.sha }}

jobs:
  plan:
    # The word in quotes must be `mention` of [tool.drcompile].
    if: >-
      github.event.workflow_run.conclusion != 'skipped' && (github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && github.event.comment.user.type != 'Bot' &&
      contains(github.event.comment.body, '@bot')))
    runs-on: ubuntu-latest
    timeout-minutes: 70 # Long enough to wait out a rate limit.
    permissions:
      actions: write # To cancel a run that a push has superseded.
      contents: read # `merge` needs write, here and in the report job.
      issues: write
      pull-requests: write
      statuses: write
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.ACTION_REF }}
          persist-credentials: false
      - id: plan
        uses: ./ # zizmor: ignore[self-repository]
        with:
          job: plan
          mode: ${{ vars.DRCOMPILE_MODE }}

  # This job runs the pull request's code. Give it no secret, no write permission and no cache.
  measure:
    needs: plan
    if: needs.plan.outputs.plan != ''
    strategy:
      fail-fast: false
      matrix: >-
        ${{ fromJSON(needs.plan.result == 'success' && needs.plan.outputs.matrix ||
        '{"shard": ["1/1"], "runner": ["ubuntu-latest"]}') }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.ACTION_REF }}
          persist-credentials: false
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: "3.12" # The benchmarks run on this one.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          job: measure
          plan: ${{ needs.plan.outputs.plan }}
          shard: ${{ matrix.shard }}

  report:
    needs: [plan, measure]
    if: >-
      always() && needs.plan.result != 'skipped' &&
      (needs.plan.result != 'success' || needs.plan.outputs.plan != '')
    runs-on: ubuntu-latest
    timeout-minutes: 70
    permissions:
      actions: read
      contents: read
      issues: write
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.ACTION_REF }}
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          job: report
          plan: ${{ needs.plan.outputs.plan }}
          mode: ${{ vars.DRCOMPILE_MODE }}
