# Its end wakes drcompile.yml, which refreshes the statuses of open pull requests. The schedule is
# kept apart because GitHub disables the whole of a scheduled workflow after 60 quiet days.
name: Dr. Compile daily

on:
  schedule:
    - cron: "23 4 * * *"

permissions: {}

jobs:
  wake:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
