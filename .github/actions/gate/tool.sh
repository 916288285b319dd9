# shellcheck shell=bash
# Sourced by the steps that run the action's own Python.

# It finds its library unaided only where GitHub's hosted runners keep it.
LD_LIBRARY_PATH=$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH

# Runs torchrepro with the cache in $cache_dir, where git can read the base that was fetched.
torchrepro() {
  # A cached build is useless without the Python that was downloaded for it.
  TORCHREPRO_CACHE=${cache_dir:?} UV_PYTHON_INSTALL_DIR=$cache_dir/pythons \
    GIT_CONFIG_GLOBAL=$WORK/gitconfig GIT_ALTERNATE_OBJECT_DIRECTORIES=$WORK/fetched.git/objects \
    "$RUNNER_TEMP/torchrepro/bin/torchrepro" "$@"
}

# Runs the gate with these flags, written as --flag=value, in place of any like them in the inputs.
gate() {
  local flag given others=''
  for flag in "$@"; do
    others+="/^${flag%%=*}=/d; /^${flag%%=*}\$/{N;d;}; "
  done
  mapfile -t given < <(sed "/^--\$/,\$b; $others" "$WORK/arguments")
  torchrepro gate "$@" "${given[@]}"
}

is_unchanged() { grep --quiet --no-messages '"unchanged": *true' "$1"; }
