"""How the packages that an upgrade moves are shown."""

from collections.abc import Mapping

from torchrepro.core.text import counted
from torchrepro.report.view import Block, Section, Table, Text

_Move = tuple[str | None, str | None]


def move_of(versions: _Move) -> str:
    before, after = versions
    if before and after:
        return f"{before} to {after}"
    return f"{after} is added" if after else f"{before} is removed"


def packages_section(packages: Mapping[str, _Move]) -> Section:
    """The CUDA libraries that come with torch are dozens, and so are listed last or counted."""
    cuda = [name for name in packages if name.startswith(("nvidia-", "cuda-"))]
    others = [name for name in packages if name not in cuda]
    brief: list[list[str | Text]] = [[name, move_of(packages[name])] for name in others]
    if cuda:
        brief.append(["CUDA", counted(len(cuda), "package")])
    rows = [[name, *(one or "none" for one in packages[name])] for name in (*others, *cuda)]
    blocks: list[Block] = [
        Table(["", ""], brief, media=("terminal",)),
        Table(["Package", "Before", "After"], rows, media=("markdown", "page")),
    ]
    return Section("Packages that move", len(rows), blocks if rows else [], is_open=False)
