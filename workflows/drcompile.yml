# drcompile template 2. `drcompile init --update` reads this line.
name: Dr. Compile

# All but merge_group run the default branch's copy of this file. No job that can write runs a
# pull request's code.
on: # zizmor: ignore[dangerous-triggers]
  issue_comment:
    types: [created]
  workflow_run:
    #% if project.other_workflows is not none %#
    # The end of the history's daily run starts a refresh. The end of each of your own workflows
    # updates the comment, and any waiting merge. `drcompile init --update` adds new ones.
    workflows:
      - Dr. Compile wake-up
      - Dr. Compile << "daily" if project.has_daily_workflow else "trunk" >>
      #% for name in project.other_workflows %#
      - << name | json >>
      #% endfor %#
    #% elif project.has_daily_workflow %#
    workflows: [Dr. Compile wake-up, Dr. Compile daily]
    #% else %#
    # The end of the history's daily run starts a refresh. With a schedule of its own, this whole
    # workflow would be disabled after 60 quiet days.
    workflows: [Dr. Compile wake-up, Dr. Compile trunk]
    #% endif %#
    types: [completed]
  #% if project.other_workflows is not none %#
  # These two are for the checks of other services.
  check_suite:
    types: [completed]
  status:
  #% endif %#
  merge_group:
  # These two refresh the statuses of open pull requests.
  push:
    branches: [<< project.default_branch | json >>]
    #% if project.directory %#
    paths: [<< (project.directory ~ "/pyproject.toml") | json >>, .github/workflows/drcompile.yml]
    #% else %#
    paths: [pyproject.toml, .github/workflows/drcompile.yml]
    #% endif %#
  workflow_dispatch:

permissions: {}
#% if project.other_workflows is not none %#

# Of the statuses that end on one commit while a run is under way, only the last starts another.
concurrency: >-
  drcompile-${{ github.event.state != 'pending' && !startsWith(github.event.context, 'drcompile') &&
  github.event.sha || github.run_id }}
#% endif %#

jobs:
  plan:
    # The word in quotes must be `mention` of [tool.drcompile].
    if: >-
      #% if project.other_workflows is not none %#
      github.event.state != 'pending' && !startsWith(github.event.context, 'drcompile') &&
      github.event.workflow_run.event != 'merge_group' &&
      (github.event.workflow_run.head_branch != github.event.repository.default_branch ||
      startsWith(github.event.workflow_run.event, 'pull_request') ||
      startsWith(github.event.workflow_run.name, 'Dr. Compile')) &&
      #% endif %#
      github.event.workflow_run.conclusion != 'skipped' && (github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && github.event.comment.user.type != 'Bot' &&
      contains(github.event.comment.body, '@bot')))
    runs-on: ubuntu-latest
    timeout-minutes: 70 # Long enough to wait out a rate limit.
    permissions:
      actions: write # To cancel a run that a push has superseded.
      contents: read # `merge` needs write, here and in the report job.
      issues: write
      #% if project.other_workflows is not none %#
      checks: read
      #% endif %#
      pull-requests: write
      statuses: write
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - id: plan
        uses: << uses >>
        with:
          job: plan
          mode: ${{ vars.DRCOMPILE_MODE }}
          #% if project.directory %#
          directory: << project.directory | json >>
          #% endif %#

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
      #% if project.other_workflows is not none %#
      checks: read
      #% endif %#
      pull-requests: write
      statuses: write
    steps:
      - uses: << uses >>
        with:
          job: report
          plan: ${{ needs.plan.outputs.plan }}
          mode: ${{ vars.DRCOMPILE_MODE }}
          #% if project.directory %#
          directory: << project.directory | json >>
          #% endif %#
