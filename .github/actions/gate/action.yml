name: torchrepro gate
description: Fail a pull request whose change to the torch pin brings a new crash.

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
  arguments:
    description: More arguments for `torchrepro gate`, one a line, such as your own scripts.
    default: ""
  from-ref:
    description: >-
      The commit or branch that has the pin of today. Default is the first parent of a pull request's
      merge commit, a merge queue's base, or the commit before a push to the default branch.
    default: ""
  cache:
    description: Whether to use the Actions cache for the builds. Runs on the default branch save it.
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
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        commit_of() {
          git rev-parse --quiet --verify --end-of-options "$1^{commit}" || {
            git fetch --quiet --no-tags --depth=1 --end-of-options origin "$1" &&
              git rev-parse "FETCH_HEAD^{commit}"
          }
        }
        case "$GITHUB_EVENT_NAME $GITHUB_REF" in
          pull_request\ refs/pull/*/merge)
            # The event's base.sha goes stale. A shallow clone has no ^1, but the commit names it.
            if [ -z "$REF" ]; then
              merge=$(commit_of "$GITHUB_SHA")
              REF=$(git cat-file commit "$merge" | awk '/^parent / && !seen++ { print $2 }')
            fi ;;
          merge_group\ *) REF=${REF:-$QUEUE_BASE} ;;
          "push refs/heads/$DEFAULT_BRANCH") REF=${REF:-$BEFORE} ;;
        esac
        if [[ "$REF" =~ ^0*$ ]]; then # a branch's first push has only zeros before it
          echo "::error::This event has no base commit; set from-ref."
          exit 2
        fi
        commit=$(commit_of "$REF")
        echo "commit=$commit" >> "$GITHUB_OUTPUT"
        # Other pull requests see only the default branch's caches, and any other would evict those.
        if [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ]; then
          echo "shares-cache=true" >> "$GITHUB_OUTPUT"
        fi

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/torchrepro-cache
        key: torchrepro-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-${{ hashFiles(inputs.pin-file) }}
        restore-keys: torchrepro-${{ runner.os }}-${{ runner.arch }}-${{ inputs.artifact }}-

    - id: gate
      name: Compare the builds
      shell: bash
      env:
        COMMIT: ${{ steps.base.outputs.commit }}
        PIN_FILE: ${{ inputs.pin-file }}
        SUITES: ${{ inputs.pytest }}
        PROJECT: ${{ inputs.project }}
        EXTRAS: ${{ inputs.extras }}
        PIN_GROUPS: ${{ inputs.groups }}
        CODE: ${{ inputs.code }}
        ARGUMENTS: ${{ inputs.arguments }}
        CACHE: ${{ inputs.cache }}
        CACHE_LIMIT: ${{ inputs.cache-limit }}
        CACHE_HIT: ${{ steps.restore.outputs.cache-hit }}
        SHARES_CACHE: ${{ steps.base.outputs.shares-cache }}
      run: |
        export TORCHREPRO_CACHE="$RUNNER_TEMP/torchrepro-cache"
        # A cached build is useless without the Python that was downloaded for it.
        export UV_PYTHON_INSTALL_DIR="$TORCHREPRO_CACHE/pythons"
        each_line() { sed -n "/[^[:space:]]/s/^/$1/p" <<< "$2"; }
        mapfile -t arguments < <(
          each_line --pytest= "$SUITES"
          each_line --project= "$PROJECT"
          each_line --extra= "$EXTRAS"
          each_line --group= "$PIN_GROUPS"
          each_line --code= "$CODE"
          each_line "" "$ARGUMENTS"
        )
        gate() {
          "$RUNNER_TEMP/torchrepro/bin/torchrepro" gate \
            --to "$PIN_FILE" --cache-limit "$CACHE_LIMIT" "$@" "${arguments[@]}"
        }
        reports=$(mktemp -d "$RUNNER_TEMP/torchrepro-reports.XXXXXX")
        status=0
        gate --from-ref "$COMMIT" --json "$reports/gate.json" --junit "$reports/gate.xml" \
          --markdown "$reports/gate.md" --html "$reports/gate.html" || status=$?
        if [ -f "$reports/gate.md" ]; then
          cat "$reports/gate.md"
        else
          echo "## Gate could not tell. The log says why."
        fi >> "$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nreports=%s\n' "$status" "$reports" >> "$GITHUB_OUTPUT"

        if [[ $CACHE == true && $SHARES_CACHE == true && $CACHE_HIT != true && $status != 2 ]]; then
          if grep -q '"unchanged": *true' "$reports/gate.json"; then
            echo "Installing today's pin for the cache. This run decides nothing."
            gate --from "$PIN_FILE" --attempts 1 || true
          fi
          # A key is saved only once, so an empty cache would keep the builds out.
          if compgen -G "$TORCHREPRO_CACHE/builds/*" > /dev/null; then
            echo "save=true" >> "$GITHUB_OUTPUT"
          fi
        fi
        exit "$status"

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
