"""Prints what `torch.utils.collect_env` does, also without pip. Runs inside the build."""

import os
import re
import sys


def _packages(*_: object, **__: object) -> "tuple[str, str]":
    names = (name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder))
    found = filter(None, (re.fullmatch(r"(.+?)-(.+)\.dist-info", name) for name in names))
    wanted = re.compile(r"torch|numpy|triton|nvidia|mkl|onnx|optree")
    return "pip3", "\n".join(sorted({f"{f[1]}=={f[2]}" for f in found if wanted.search(f[1])}))


if __name__ == "__main__":
    del sys.path[0]
    from torch.utils import collect_env

    collect_env.get_pip_packages = _packages
    collect_env.main()
