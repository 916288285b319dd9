"""Source text as a project that `--code` has read."""

from torchrepro.core.usage.notebooks import script_cell
from torchrepro.core.usage.project import Usage


def usage_of(source, **others):
    """`source` is a.py, and each keyword names another module."""
    usage = Usage()
    for name, text in {"a": source, **others}.items():
        usage.add(f"{name}.py", name, [script_cell(text)])
    return usage
