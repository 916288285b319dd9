#!/usr/bin/env bash
# Runs the gate, and leaves the default branch's builds ready to be saved.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$GITHUB_ACTION_PATH/tool.sh"

cache_dir=$RUNNER_TEMP/torchrepro-cache
reports=$WORK/reports
mkdir "$reports"
status=0
gate --from-ref="$COMMIT" --json="$reports/gate.json" --junit="$reports/gate.xml" \
  --markdown="$reports/gate.md" --html="$reports/gate.html" || status=$?
# The files beside the scripts hold the job's tensors, and so are not uploaded.
cp "$WORK"/differences/*.py "$reports" 2> /dev/null || true
if [ -f "$reports/gate.md" ]; then
  cat "$reports/gate.md"
else
  echo "## Gate could not tell. The log says why."
fi >> "$GITHUB_STEP_SUMMARY"
printf 'status=%s\nreports=%s\n' "$status" "$reports" >> "$GITHUB_OUTPUT"

if [[ $CACHE == true && $SHARES_CACHE == true && $CACHE_HIT != true && $status != 2 ]]; then
  if is_unchanged "$reports/gate.json"; then
    echo "Installing today's pin for the cache. This run decides nothing."
    gate --from="$PIN_FILE" --attempts=1 || true
  fi
  if [ -n "$CACHE_LIMIT" ]; then
    torchrepro cache prune --cache-limit="$CACHE_LIMIT" || true
  fi
  # A key is saved only once, so an empty cache would keep the builds out.
  if compgen -G "$cache_dir/builds/*" > /dev/null; then
    echo "save=true" >> "$GITHUB_OUTPUT"
  fi
fi
exit "$status"
