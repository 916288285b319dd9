name: torchrepro gate
description: Fail a pull request whose change to the torch pin brings a new crash.

inputs:
  pin-file:
    description: The requirements, project or lock file that pins torch.
    required: true
  arguments:
    description: More arguments for `torchrepro gate`, one a line, such as your own scripts.
    default: ""
  from-ref:
    description: The commit or branch that has the pin of today. Default is the pull request's base.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  cache:
    description: Whether to keep the installed builds in the repository's Actions cache.
    default: "true"
  cache-limit:
    description: The most disk that the builds may take.
    default: 12GB
  artifact:
    description: The name under which the reports are uploaded. If empty, they are not.
    default: torchrepro-gate

outputs:
  status:
    description: 0 if the gate passed, 1 if it found a new failure, 2 if it could not tell.
    value: ${{ steps.gate.outputs.status }}
  reports:
    description: The folder of gate.json, gate.xml, gate.md and gate.html.
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false # the caller's later steps keep their own Python

    - id: install
      name: Install torchrepro
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/torchrepro"
        "$RUNNER_TEMP/torchrepro/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."

    - id: base
      name: Fetch the base
      shell: bash
      env:
        REF: ${{ inputs.from-ref }}
      run: |
        if [ -z "$REF" ]; then
          echo "::error::This event has no base commit; set from-ref."
          exit 2
        fi
        if ! commit=$(git rev-parse --quiet --verify --end-of-options "$REF^{commit}"); then
          git fetch --quiet --no-tags --depth=1 --end-of-options origin "$REF"
          commit=$(git rev-parse "FETCH_HEAD^{commit}")
        fi
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/torchrepro-cache
        key: torchrepro-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles(inputs.pin-file) }}
        restore-keys: torchrepro-${{ runner.os }}-${{ runner.arch }}-

    - id: gate
      name: Compare the builds
      shell: bash
      env:
        COMMIT: ${{ steps.base.outputs.commit }}
        PIN_FILE: ${{ inputs.pin-file }}
        ARGUMENTS: ${{ inputs.arguments }}
        CACHE_LIMIT: ${{ inputs.cache-limit }}
      run: |
        export TORCHREPRO_CACHE="$RUNNER_TEMP/torchrepro-cache"
        # A cached build is useless without the Python that was downloaded for it.
        export UV_PYTHON_INSTALL_DIR="$TORCHREPRO_CACHE/pythons"
        reports=$(mktemp -d "$RUNNER_TEMP/torchrepro-reports.XXXXXX")
        mapfile -t arguments < <(grep . <<< "$ARGUMENTS")
        status=0
        "$RUNNER_TEMP/torchrepro/bin/torchrepro" gate \
          --from-ref "$COMMIT" --to "$PIN_FILE" --cache-limit "$CACHE_LIMIT" \
          --json "$reports/gate.json" --junit "$reports/gate.xml" \
          --markdown "$reports/gate.md" --html "$reports/gate.html" \
          "${arguments[@]}" || status=$?
        if [ -f "$reports/gate.md" ]; then
          cat "$reports/gate.md"
        else
          echo "## Gate could not tell. The log says why."
        fi >> "$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nreports=%s\n' "$status" "$reports" >> "$GITHUB_OUTPUT"
        exit "$status"

    # A blocked pull request is the one that runs again, so it too saves its builds.
    - if: >-
        !cancelled() && steps.restore.outcome == 'success'
        && steps.restore.outputs.cache-hit != 'true'
        && (steps.gate.outputs.status == '0' || steps.gate.outputs.status == '1')
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/torchrepro-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - if: ${{ !cancelled() && inputs.artifact != '' && steps.gate.outputs.reports != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.gate.outputs.reports }}
        if-no-files-found: ignore
