name: Stands in for actions/upload-artifact
description: A run can use a name once, across all its attempts.
inputs:
  name: {description: The artifact.}
  path: {description: A folder.}
  overwrite: {description: Ignored.}
  if-no-files-found: {description: Ignored.}
  retention-days: {description: Ignored.}
runs:
  using: composite
  steps:
    - shell: bash
      env: {NAME: "${{ inputs.name }}", FOLDER: "${{ inputs.path }}"}
      run: |
        [ "$NAME" != "$LOSE_ARTIFACT" ]
        [ -d "$FOLDER" ] || exit 0
        mkdir "$ARTIFACTS/$NAME"
        cp -r "$FOLDER/." "$ARTIFACTS/$NAME"
