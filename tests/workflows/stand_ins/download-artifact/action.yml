name: Stands in for actions/download-artifact
description: A pattern that matches one artifact unpacks it without its folder.
inputs:
  pattern: {description: A glob.}
  path: {description: A folder.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {PATTERN: "${{ inputs.pattern }}", FOLDER: "${{ inputs.path }}"}
      run: |
        found=("$ARTIFACTS"/$PATTERN)
        [ ${#found[@]} -gt 1 ] || found=("$found/.")
        mkdir -p "$FOLDER"
        cp -r "${found[@]}" "$FOLDER"
