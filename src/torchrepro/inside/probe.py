"""Reports what a build really is: `probe.py REPORT [DOTTED.NAME...]`. Runs inside the build."""

import importlib
import json
import os
import re
import sys
import warnings


def _exists(dotted: str) -> bool:
    parts = dotted.split(".")
    try:
        found = importlib.import_module(parts[0])
        for count, name in enumerate(parts[1:], 2):
            if hasattr(found, name):
                found = getattr(found, name)
            else:
                found = importlib.import_module(".".join(parts[:count]))
    except (ImportError, AttributeError):
        return False
    return True


def _packages() -> "list[str]":
    folders = (folder for folder in sys.path if os.path.isdir(folder))
    names = (name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
    return sorted({re.sub(r"[_.]+", "-", name.partition("-")[0]).lower() for name in names})


def main(report: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    import torch

    cuda = getattr(torch, "cuda", None)
    facts = {
        "torch": str(torch.__version__),
        "git_version": getattr(getattr(torch, "version", None), "git_version", None),
        "folder": os.path.dirname(os.path.realpath(torch.__file__)),
        "gpus": cuda.device_count() if cuda and "gpus" in names else 0,
        "packages": _packages(),
        "api": {name: _exists(name) for name in names if name != "gpus"},
    }
    with open(report, "w") as file:
        json.dump(facts, file)
    os._exit(0)  # finalizing torch takes a second and is not what is asked here


if __name__ == "__main__":
    del sys.path[0]
    main(*sys.argv[1:])
