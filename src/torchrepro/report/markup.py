"""Pieces of Markdown in which foreign text stays text."""

import re
from collections.abc import Iterable, Sequence

from torchrepro.report import wording
from torchrepro.report.screen import inert

MOST_ROWS, _LONGEST_LINE = 80, 400
# Words that GitHub leaves alone: no list marker, markup, mention, reference, emoji or link.
_PLAIN = re.compile(r"(?ai)(?!\d+[.)]( |$))(?!.*(www\.|gh-\d))[a-z\d]([a-z\d ,.;%()'/+=-]|: )*")


def facts(pairs: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        f"- **{label}:** {f'<{value}>' if wording.is_link(value) else text(value)}"
        for label, value in pairs
        if value
    )


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in (head, ["---"] * len(head), *rows[:MOST_ROWS])
    ]
    if len(rows) > MOST_ROWS:
        lines += ["", f"{len(rows) - MOST_ROWS} more rows are in `--html`."]
    return "\n".join(lines) if rows else ""


def text(words: str | None) -> str:
    """Foreign text in a line. Only code is safe from all that GitHub does to words."""
    line = _one_line(words or "")
    return line if not line or _PLAIN.fullmatch(line) else code(line)


def code(words: str) -> str:
    line = _one_line(words)
    ticks, gap = _longer_ticks(line, 1), " " if "`" in line or not line else ""
    return f"{ticks}{gap}{line}{gap}{ticks}"


def fence(words: str, language: str = "text") -> str:
    plain = inert(words)  # first, since dropping a colour can join two runs of backticks
    ticks = _longer_ticks(plain, 3)
    return f"{ticks}{language}\n{plain}\n{ticks}"


def _longer_ticks(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])


def _one_line(words: str) -> str:
    return _shortened(" ".join(inert(words).split()))


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..."


def clipped(lines: Sequence[str], most: int) -> str:
    shown = "\n".join(map(_shortened, lines[:most]))
    return f"{shown}\n..." if len(lines) > most else shown
