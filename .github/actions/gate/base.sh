#!/usr/bin/env bash
# Finds the commit that has today's pin, and fetches it without writing to the caller's clone.
set -euo pipefail

work=$(mktemp -d "$RUNNER_TEMP/torchrepro-work.XXXXXX")
echo "work=$work" >> "$GITHUB_OUTPUT"

fail() {
  echo "::error::$1" >&2
  exit 2
}

clone=$(realpath --canonicalize-missing -- "$PIN_FILE")
until [ -e "$clone/.git" ]; do
  [ "$clone" != / ] || fail "pin-file is not in a git clone. Run actions/checkout first, with git installed."
  clone=$(dirname "$clone")
done

# In a container the clone belongs to another user, and actions/checkout trusts it only for itself.
settings=$work/gitconfig
if [ -n "${GIT_CONFIG_GLOBAL:-}" ]; then
  usual=("$GIT_CONFIG_GLOBAL")
else
  usual=("${XDG_CONFIG_HOME:-$HOME/.config}/git/config" "$HOME/.gitconfig")
fi
for file in "${usual[@]}"; do
  git config --file "$settings" --add include.path "$file"
done
git config --file "$settings" safe.directory "$clone"
export GIT_CONFIG_GLOBAL=$settings

in_clone() { git -C "$clone" "$@"; }
fetched=$work/fetched.git
git init --quiet --bare "$fetched"

# Takes a revision such as main, origin/main~2, a tag or a whole commit id from the remote.
fetch() {
  local name=${1%%[~^]*} header=http.$GITHUB_SERVER_URL/.extraheader steps depth login
  steps=${1#"$name"}
  depth=$(awk -v RS='[~^]' '{ sum += $0 + 1 } END { print sum + 1 }' <<< "$steps")
  name=${name#refs/remotes/}
  [ "$name" != HEAD ] || name=$(in_clone rev-parse HEAD)
  login=$(in_clone config --get "$header") ||
    login=${TOKEN:+AUTHORIZATION: basic $(printf 'x-access-token:%s' "$TOKEN" | base64 --wrap=0)}
  # Through the environment, the login reaches neither a command line nor the disk.
  GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=$header GIT_CONFIG_VALUE_0=$login \
    GIT_CONFIG_KEY_1=core.sshCommand GIT_CONFIG_VALUE_1=$(in_clone config --default ssh core.sshCommand) \
    git --git-dir="$fetched" fetch --quiet --no-tags --depth="$depth" --end-of-options \
    "$(in_clone remote get-url origin)" "${name#origin/}" &&
    git --git-dir="$fetched" rev-parse --quiet --verify "FETCH_HEAD$steps^{commit}"
}

known() { in_clone rev-parse --quiet --verify --end-of-options "$1^{commit}"; }

commit_of() {
  # A runner that keeps its clones has stale remote branches, and a partial clone lacks old files.
  if [[ $1 =~ ^(refs/remotes/)?origin/ || $(in_clone config remote.origin.promisor) == true ]]; then
    fetch "$1" || known "$1"
  else
    known "$1" || fetch "$1"
  fi || fail "Cannot find the base. Give from-ref a branch, a tag or a whole commit id that the token can read."
}

case "$GITHUB_EVENT_NAME $GITHUB_REF" in
  pull_request\ refs/pull/*/merge)
    # The event's base.sha goes stale. A shallow clone has no ^1, but the commit names it.
    if [ -z "$REF" ]; then
      merge=$(commit_of "$GITHUB_SHA")
      REF=$(GIT_ALTERNATE_OBJECT_DIRECTORIES=$fetched/objects in_clone cat-file commit "$merge" |
        awk '/^parent / && !seen++ { print $2 }')
    fi ;;
  merge_group\ *) REF=${REF:-$QUEUE_BASE} ;;
  "push refs/heads/$DEFAULT_BRANCH") REF=${REF:-$BEFORE} ;;
esac
if [[ "$REF" =~ ^0*$ ]]; then # a branch's first push has only zeros before it
  fail "This event has no base commit; set from-ref."
fi
commit=$(commit_of "$REF")
echo "commit=$commit" >> "$GITHUB_OUTPUT"

# Other pull requests see only the default branch's caches, and any other would evict those.
if [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ]; then
  echo "shares-cache=true" >> "$GITHUB_OUTPUT"
fi
