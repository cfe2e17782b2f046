# drcompile template 2. `drcompile init --update` reads this line.
# Records the default branch's history on drcompile-history, and keeps one issue about creep.
name: Dr. Compile trunk

on: # zizmor: ignore[dangerous-triggers]
  schedule:
    - cron: "41 2 * * *"
  # A record of each push costs more minutes, and ties each step to one commit.
  #% if each_push %#
  push:
    branches: [<< project.default_branch | json >>]
  #% else %#
  # push:
  #   branches: [<< project.default_branch | json >>]
  #% endif %#
  workflow_dispatch:
  # For the command that moves the anchor.
  issue_comment:
    types: [created]

permissions: {}

# A waiting run gives way to a newer one, which covers its commits too. A comment displaces none.
concurrency:
  group: drcompile-trunk-${{ github.event.comment.id || github.ref }}

jobs:
  plan:
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    timeout-minutes: 70 # Long enough to wait out a rate limit.
    permissions:
      contents: read
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - id: plan
        uses: << uses >>
        with:
          job: plan-trunk
          mode: ${{ vars.DRCOMPILE_MODE }}
          #% if project.directory %#
          directory: << project.directory | json >>
          #% endif %#

  # This job runs the project's code. Give it no secret, no write permission and no cache.
  measure:
    needs: plan
    if: needs.plan.outputs.plan != ''
    strategy:
      fail-fast: false
      matrix: >-
        ${{ fromJSON(needs.plan.result == 'success' && needs.plan.outputs.matrix ||
        '{"shard": ["1/1"], "runner": ["ubuntu-latest"]}') }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 360 # A run may compare with the anchor too.
    permissions:
      contents: read
    steps:
      - uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
        with:
          python-version: "<< project.python >>" # The benchmarks run on this one.
      - uses: << uses >>
        with:
          job: measure
          plan: ${{ needs.plan.outputs.plan }}
          shard: ${{ matrix.shard }}
        #% if project.uses_torch %#
        env:
          # PyPI's torch brings gigabytes of CUDA, which a runner has no room for.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
        #% endif %#

  record:
    needs: [plan, measure]
    # The last word in quotes must be `mention` of [tool.drcompile].
    if: >-
      !cancelled() && (needs.plan.result == 'success' ||
      (!github.event.issue.pull_request && github.event.comment.user.type != 'Bot' &&
      startsWith(github.event.issue.body, '<!-- drcompile creep') &&
      contains(github.event.comment.body, '@bot')))
    runs-on: ubuntu-latest
    timeout-minutes: 70
    permissions:
      actions: read
      contents: write
      issues: write
      pull-requests: read
      statuses: read
    steps:
      - uses: << uses >>
        with:
          job: record
          plan: ${{ needs.plan.result == 'success' && needs.plan.outputs.plan || '' }}
          mode: ${{ vars.DRCOMPILE_MODE }}
          #% if project.directory %#
          directory: << project.directory | json >>
          #% endif %#
