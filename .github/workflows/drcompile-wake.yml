# drcompile template 2. `drcompile init --update` reads this line.
# A pull request can edit this file, and a fork's gets no write token. So it does nothing but end,
# which wakes drcompile.yml on the default branch.
name: Dr. Compile wake-up

on:
  pull_request:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled, closed, dequeued]

permissions: {}

jobs:
  wake:
    # Other labels, edits that keep the base branch, and most merges start no runner.
    if: >-
      (!github.event.pull_request.merged || startsWith(github.head_ref, 'drcompile/revert-') ||
      contains(github.event.pull_request.labels.*.name, 'merging')) &&
      (github.event.action != 'edited' || github.event.changes.base) &&
      (!github.event.label || startsWith(github.event.label.name, 'benchmark'))
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
