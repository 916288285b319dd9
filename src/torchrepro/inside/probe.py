"""Reports what a build really is: `probe.py REPORT [DOTTED.NAME...]`. Runs inside the build."""

import dis
import importlib
import inspect
import json
import os
import re
import sys
import warnings

_NOTHING = object()
_UNREACHED_RETURN = ["RAISE_VARARGS", "LOAD_CONST", "RETURN_VALUE"]


def _find(dotted: str) -> object:
    parts = dotted.split(".")
    try:
        found = importlib.import_module(parts[0])
        for count, name in enumerate(parts[1:], 2):
            if hasattr(found, name):
                found = getattr(found, name)
            else:
                found = importlib.import_module(".".join(parts[:count]))
    except (ImportError, AttributeError):
        return _NOTHING
    return found


def _is_stub(function: object) -> bool:
    """Whether all that a function can do is raise."""
    if not inspect.isfunction(function):
        return False
    steps = [step.opname for step in dis.get_instructions(inspect.unwrap(function))]
    if sys.version_info < (3, 10) and steps[-3:] == _UNREACHED_RETURN:
        del steps[-1]
    return not any(step.startswith(("RETURN", "YIELD")) for step in steps)


def _packages() -> "list[str]":
    folders = (folder for folder in sys.path if os.path.isdir(folder))
    names = (name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
    return sorted({re.sub(r"[_.]+", "-", name.partition("-")[0]).lower() for name in names})


def _versions() -> "dict[str, str]":
    """Of two copies of a package, the one that is imported counts."""
    patterns = [(sys.prefix + "/conda-meta", r"(.+)-([^-]+)-[^-]+\.json")]
    patterns += [(folder, r"([^-]+)-([^-]+)(-.*)?\.(dist|egg)-info") for folder in sys.path[::-1]]
    found = (
        re.fullmatch(pattern, name)
        for folder, pattern in patterns
        if os.path.isdir(folder)
        for name in os.listdir(folder)
    )
    return {re.sub(r"[_.]+", "-", one[1]).lower(): one[2] for one in found if one}


def main(report: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    import torch

    cuda = getattr(torch, "cuda", None)
    found = {name: _find(name) for name in names if name != "gpus"}
    facts = {
        "torch": str(torch.__version__),
        "git_version": getattr(getattr(torch, "version", None), "git_version", None),
        "folder": os.path.dirname(os.path.realpath(torch.__file__)),
        "gpus": cuda.device_count() if cuda and "gpus" in names else 0,
        "packages": _packages(),
        "versions": _versions(),
        "api": {name: found[name] is not _NOTHING for name in found},
        "stubs": [name for name in found if _is_stub(found[name])],
    }
    with open(report, "w") as file:
        json.dump(facts, file)
    os._exit(0)  # finalizing torch takes a second and is not what is asked here


if __name__ == "__main__":
    del sys.path[0]
    main(*sys.argv[1:])
