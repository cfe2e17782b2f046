name: Stands in for actions/setup-python
description: Offers the Python that the tests run on.
inputs:
  python-version: {description: Ignored.}
  update-environment: {description: Whether to put it on PATH., default: "true"}
outputs:
  python-path: {description: The program., value: "${{ steps.find.outputs.path }}"}
runs:
  using: composite
  steps:
    - id: find
      shell: bash
      env: {UPDATE: "${{ inputs.update-environment }}"}
      run: |
        echo "path=$STAND_INS/setup-python/bin/python" >> "$GITHUB_OUTPUT"
        [ "$UPDATE" = false ] || dirname "$REAL_PYTHON" >> "$GITHUB_PATH"
