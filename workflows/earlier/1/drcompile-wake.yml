# A pull request can edit this file, and a fork's gets no write token. So it does nothing but end,
# which wakes drcompile.yml on the default branch.
name: Dr. Compile wake-up

on:
  pull_request:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled, closed]

permissions: {}

jobs:
  wake:
    # Merges, other labels, and edits that keep the base branch start no runner.
    if: >-
      !github.event.pull_request.merged &&
      (github.event.action != 'edited' || github.event.changes.base) &&
      (!github.event.label || startsWith(github.event.label.name, 'benchmark'))
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
