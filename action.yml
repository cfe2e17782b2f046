name: Dr. Compile
description: A merge gate for torch.compile time. `drcompile init` writes the workflows that use it.
branding:
  icon: activity
  color: orange

inputs:
  job:
    description: plan, measure or report. For the history, plan-trunk, measure or record.
    required: true
  plan:
    description: For measure, report and record, the plan job's `plan` output.
    default: ""
  shard:
    description: For measure, `matrix.shard`.
    default: ""
  mode:
    description: For all but measure, block, report or off. It overrides the setting.
    default: ""
  directory:
    description: For all but measure, the folder whose pyproject.toml has the settings, if not the root.
    default: ""
  token:
    description: Plan, report and record write with it. Measure only fetches with it, so leave it unset there.
    default: ${{ github.token }}

outputs:
  plan:
    description: What to measure, for the other two jobs. Opaque, and empty if there is nothing.
    value: ${{ steps.plan.outputs.plan }}
  matrix:
    description: The measure job's matrix, with the keys `shard` and `runner`.
    value: ${{ steps.plan.outputs.matrix }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
      with:
        python-version: "3.11"
        update-environment: false

    - id: install
      name: Install Dr. Compile
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: | # zizmor: ignore[github-env] The path is setup-python's, and no pull request's.
        case "$JOB" in
          plan | measure | report | plan-trunk | record) ;;
          *) echo "::error::The input job must be plan, measure, report, plan-trunk or record."; exit 2 ;;
        esac
        # Outside the tool cache of GitHub's own runners, this Python cannot find its library.
        if ! "$PYTHON" -I -c "" 2> /dev/null; then
          export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${PYTHON%/bin/*}/lib"
          echo "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" >> "$GITHUB_ENV"
        fi
        home=$(mktemp -d "$RUNNER_TEMP/drcompile-XXXXXX")
        "$PYTHON" -I -m venv "$home/venv"
        cp "$GITHUB_ACTION_PATH/.github/action-constraints.txt" "$home/pins.txt"
        # Every push waits for plan, which judges nothing.
        [[ "$JOB" != plan* ]] || sed -i -E '/^(numpy|scipy)==/d' "$home/pins.txt"
        # Nothing is built, since a build would run tools that are not pinned.
        "$home/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --only-binary :all: --requirement "$home/pins.txt"
        echo "$GITHUB_ACTION_PATH/bot" > "$home/venv/lib/python3.11/site-packages/drcompile.pth"
        echo "home=$home" >> "$GITHUB_OUTPUT"

    - id: plan
      if: inputs.job == 'plan' || inputs.job == 'plan-trunk'
      name: Plan
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        HERE: ${{ steps.install.outputs.home }}
        DRCOMPILE_DIRECTORY: ${{ inputs.directory }}
        DRCOMPILE_MODE: ${{ inputs.mode }}
        DRCOMPILE_TOKEN: ${{ inputs.token }}
      run: |
        "$HERE/venv/bin/python" -I -m drcompile github "$JOB"

    - if: inputs.job == 'measure'
      name: Install git, Valgrind and gcc
      shell: bash
      run: |
        missing=()
        # A job's container may be bare.
        command -v git > /dev/null || missing+=(git ca-certificates)
        command -v "${DRCOMPILE_VALGRIND:-valgrind}" > /dev/null || missing+=(valgrind)
        command -v gcc > /dev/null || missing+=(gcc libc6-dev)
        command -v g++ > /dev/null || missing+=(g++)
        if [ ${#missing[@]} -gt 0 ]; then
          root=(env DEBIAN_FRONTEND=noninteractive)
          [ "$(id -u)" = 0 ] || root=(sudo -n "${root[@]}")
          # A hardware counter needs no Valgrind, and the next steps name what they lack.
          "${root[@]}" apt-get -qq update || true
          "${root[@]}" apt-get -qq install --no-install-recommends "${missing[@]}" ||
            echo "::warning::Could not install ${missing[*]}."
        fi

    - id: fetch
      if: inputs.job == 'measure'
      name: Fetch the commits
      shell: bash
      env:
        HERE: ${{ steps.install.outputs.home }}
        DRCOMPILE_PLAN: ${{ inputs.plan }}
        DRCOMPILE_SHARD: ${{ inputs.shard }}
        DRCOMPILE_TOKEN: ${{ inputs.token }}
      run: |
        echo "artifact=drcompile-measurements-${DRCOMPILE_SHARD%%[!0-9]*}-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
        "$HERE/venv/bin/python" -I -m drcompile github fetch "$HERE/measurements"

    - if: steps.fetch.outputs.python != ''
      uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
      # The next step reports a Python that is missing.
      continue-on-error: true
      with:
        python-version: ${{ steps.fetch.outputs.python }}

    - if: inputs.job == 'measure'
      name: Measure
      shell: bash
      env:
        HERE: ${{ steps.install.outputs.home }}
        DRCOMPILE_PLAN: ${{ inputs.plan }}
        DRCOMPILE_SHARD: ${{ inputs.shard }}
      run: |
        export DRCOMPILE_PYTHON="${DRCOMPILE_PYTHON:-$(command -v python || command -v python3 || true)}"
        "$HERE/venv/bin/python" -I -m drcompile github measure "$HERE/measurements"

    - if: always() && inputs.job == 'measure' && steps.fetch.outputs.artifact != ''
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.fetch.outputs.artifact }}
        path: ${{ steps.install.outputs.home }}/measurements
        if-no-files-found: ignore
        retention-days: 30

    - if: (inputs.job == 'report' || inputs.job == 'record') && inputs.plan != ''
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      # What does not arrive ends in an error, which the next step words.
      continue-on-error: true
      with:
        # Without a token, a re-run may not find what the jobs of an earlier attempt uploaded.
        github-token: ${{ github.token }}
        pattern: drcompile-measurements-*
        path: ${{ steps.install.outputs.home }}/measurements

    - if: inputs.job == 'record'
      name: Record
      shell: bash
      env:
        HERE: ${{ steps.install.outputs.home }}
        DRCOMPILE_DIRECTORY: ${{ inputs.directory }}
        DRCOMPILE_MODE: ${{ inputs.mode }}
        DRCOMPILE_PLAN: ${{ inputs.plan }}
        DRCOMPILE_TOKEN: ${{ inputs.token }}
      run: |
        "$HERE/venv/bin/python" -I -m drcompile github record "$HERE/measurements"

    - id: report
      if: inputs.job == 'report'
      name: Report
      shell: bash
      env:
        HERE: ${{ steps.install.outputs.home }}
        DRCOMPILE_DIRECTORY: ${{ inputs.directory }}
        DRCOMPILE_MODE: ${{ inputs.mode }}
        DRCOMPILE_PLAN: ${{ inputs.plan }}
        DRCOMPILE_TOKEN: ${{ inputs.token }}
      run: |
        "$HERE/venv/bin/python" -I -m drcompile github report "$HERE/measurements" "$HERE/report"

    - if: always() && inputs.job == 'report' && steps.install.outputs.home != ''
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: drcompile-report-${{ github.run_attempt }}
        path: ${{ steps.install.outputs.home }}/report
        if-no-files-found: ignore
        # The measure job could have taken the name.
        overwrite: true
