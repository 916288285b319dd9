name: torchrepro gate
description: Fail a pull request whose change to the torch pin brings a new failure, or other results.

inputs:
  pin-file:
    description: The requirements, project or lock file that pins torch.
    required: true
  pytest:
    description: The arguments of a pytest suite to gate, such as `tests -m 'not slow'`; one suite a line.
    default: ""
  project:
    description: The folder or pin file to install for your own targets, if that is not pin-file.
    default: ""
  extras:
    description: The extras to take from the pin file, separated by commas or lines.
    default: ""
  groups:
    description: The dependency groups to take from the pin file, separated by commas or lines.
    default: ""
  code:
    description: Your Python files or folders, one a line, to say which findings they can meet.
    default: ""
  compare:
    description: Whether to also compare the numbers, time and memory of your own scripts and suites.
    default: "false"
  arguments:
    description: More arguments for `torchrepro gate`, one a line, such as your own scripts.
    default: ""
  from-ref:
    description: >-
      The commit, branch or tag that has the pin of today. Default is the first parent of a pull request's
      merge commit, a merge queue's base, or the commit before a push to the default branch.
    default: ""
  token:
    description: The token with which the base is fetched, if the clone has kept no credentials.
    default: ${{ github.token }}
  cache:
    description: Whether to use the Actions cache for the builds. Runs on the default branch save it.
    default: "true"
  cache-limit:
    description: The most disk that the cache may keep. The two builds that are compared may take more.
    default: 12GB
  artifact:
    description: The name under which the reports are uploaded. If empty, they are not.
    default: torchrepro-gate

outputs:
  status:
    description: 0 if the gate passed, 1 if it found a new failure, 2 if it could not tell.
    value: ${{ steps.gate.outputs.status }}
  reports:
    description: The folder of gate.json, gate.xml, gate.md, gate.html and the script of each difference.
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
        source "$GITHUB_ACTION_PATH/tool.sh"
        "$PYTHON" -m venv "$RUNNER_TEMP/torchrepro"
        "$RUNNER_TEMP/torchrepro/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../.."

    - id: base
      name: Fetch the base
      shell: bash
      env:
        PIN_FILE: ${{ inputs.pin-file }}
        REF: ${{ inputs.from-ref }}
        TOKEN: ${{ inputs.token }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: bash "$GITHUB_ACTION_PATH/base.sh"

    - id: look
      name: See whether the pin has changed
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        WORK: ${{ steps.base.outputs.work }}
        COMMIT: ${{ steps.base.outputs.commit }}
        PIN_FILE: ${{ inputs.pin-file }}
        SUITES: ${{ inputs.pytest }}
        PROJECT: ${{ inputs.project }}
        EXTRAS: ${{ inputs.extras }}
        PIN_GROUPS: ${{ inputs.groups }}
        CODE: ${{ inputs.code }}
        COMPARE: ${{ inputs.compare }}
        ARGUMENTS: ${{ inputs.arguments }}
        CACHE: ${{ inputs.cache }}
        CACHE_LIMIT: ${{ inputs.cache-limit }}
      run: bash "$GITHUB_ACTION_PATH/look.sh"

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/torchrepro-cache
        key: torchrepro-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-${{ hashFiles(inputs.pin-file) }}
        restore-keys: torchrepro-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-
        lookup-only: ${{ steps.look.outputs.unchanged == 'true' }}

    - id: gate
      name: Compare the builds
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        WORK: ${{ steps.base.outputs.work }}
        COMMIT: ${{ steps.base.outputs.commit }}
        PIN_FILE: ${{ inputs.pin-file }}
        CACHE: ${{ inputs.cache }}
        CACHE_LIMIT: ${{ inputs.cache-limit }}
        CACHE_HIT: ${{ steps.restore.outputs.cache-hit }}
        SHARES_CACHE: ${{ steps.base.outputs.shares-cache }}
      run: bash "$GITHUB_ACTION_PATH/gate.sh"

    - if: ${{ !cancelled() && steps.gate.outputs.save == 'true' }}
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
