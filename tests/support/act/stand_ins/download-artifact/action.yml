name: Stands in for actions/download-artifact
description: A pattern that matches one artifact unpacks it without its folder.
inputs:
  github-token: {description: Without it only this attempt's artifacts are found.}
  pattern: {description: A glob.}
  path: {description: A folder.}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.path }}
        PATTERN: ${{ inputs.pattern }}
        TOKEN: ${{ inputs.github-token }}
      run: |
        [ -n "$TOKEN" ] || PATTERN="$PATTERN-$GITHUB_RUN_ATTEMPT"
        found=("$ARTIFACTS"/$PATTERN)
        [ ${#found[@]} -gt 1 ] || found=("$found/.")
        mkdir -p "$FOLDER"
        cp -r "${found[@]}" "$FOLDER"
