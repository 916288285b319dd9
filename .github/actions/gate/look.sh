#!/usr/bin/env bash
# Gathers the gate's arguments, and finds out whether it will need any build.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$GITHUB_ACTION_PATH/tool.sh"

each_line() { sed -n "/[^[:space:]]/s/^/$1/p" <<< "$2"; }
{
  each_line --to= "$PIN_FILE"
  each_line --cache-limit= "$CACHE_LIMIT"
  each_line --pytest= "$SUITES"
  each_line --project= "$PROJECT"
  each_line --extra= "$EXTRAS"
  each_line --group= "$PIN_GROUPS"
  each_line --code= "$CODE"
  if [ "${COMPARE,,}" = true ]; then
    printf '%s\n' --compare --out="$WORK/differences"
  fi
  each_line "" "$ARGUMENTS"
} > "$WORK/arguments"

if [ "$CACHE" = true ]; then
  # With no time to spend, a gate resolves both sides and installs neither.
  cache_dir=$WORK/cache
  gate --from-ref="$COMMIT" --budget=0.001 --json="$WORK/look.json" &> /dev/null || true
  if is_unchanged "$WORK/look.json"; then
    echo "unchanged=true" >> "$GITHUB_OUTPUT"
  fi
  rm -rf "$WORK/cache"
fi
