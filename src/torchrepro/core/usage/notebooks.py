"""Jupyter notebooks: their code cells for reading, and as one script for running."""

import ast
import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from torchrepro.core.results.model import Attempt

_RUNS_PYTHON = ("%%time", "%%capture", "%%prun")
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:(?:[\w, ]+= *)?(?:!(?!=)|%(?=[a-z%]))(?:.*\\\n)*.*|\S+\?+$)")
_TIMED = re.compile(
    r"((?:[\w, ]+= *)?)%(?:time|timeit|prun)(?: +-[nrp] *\d+| +-[a-z])* +(.+)", re.S
)
_HARMLESS = re.compile(
    r"%(matplotlib|config|(re)?load_ext +(autoreload|tensorboard)|autoreload|aimport|tensorboard"
    r"|precision|xmode|pdb|pwd|ls|who|whos|env *$)\b|%%(markdown|html|latex|javascript|js|svg)\b"
    r"|\S+\?+$"
    # The build is what is being tried, so a notebook may not install into it.
    r"|[%!].*\b(pip3?|conda|mamba|apt|apt-get) +(-\S+ +)*(install|uninstall|update)\b"
)
_FUTURE = re.compile(r"(?m)^from __future__ import [\w, ]+")


class Cell(NamedTuple):
    """Parsed code. A whole script is one cell."""

    tree: ast.Module
    lines: list[str]
    offset: int = 0  # the lines of the file that come before it


def script_cell(source: str) -> Cell:
    return Cell(ast.parse(source), source.split("\n"))


def _code_cells(text: str) -> list[tuple[int, str]]:
    """Each with its number, counting cells of all kinds. ValueError if it is no notebook."""
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        return [(n, "".join(cell["source"])) for n, cell in cells if cell["cell_type"] == "code"]
    except (KeyError, TypeError):
        raise ValueError("it has no cells of format 4") from None


def cells_of(text: str) -> Iterator[Cell | SyntaxError]:
    """Parse the cells, with the line numbers that they have in the notebook's file."""
    position, line = 0, 1
    for _, source in _code_cells(text):
        # Jupyter writes each line of a cell on a line of its own.
        first = json.dumps(source.partition("\n")[0], ensure_ascii=False)[:-1]
        if source and (found := text.find(first, text.find('"source"', position))) >= 0:
            line += text.count("\n", position, found)
            position = found
        if source.startswith("%%") and not source.startswith(_RUNS_PYTHON):
            continue
        try:
            yield Cell(_parse(source), source.split("\n"), line - 1)
        except SyntaxError as error:
            error.lineno = (error.lineno or 1) + line - 1
            yield error


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.parse(_MAGIC.sub(lambda m: f"{m[1]}pass" + "\n" * m[0].count("\n"), source))


@dataclass
class Notebook:
    """The code cells in order as one script, in which each cell keeps its number of lines."""

    script: str = ""
    starts: list[tuple[int, int]] = field(default_factory=list)  # a first line, and its cell
    ignored: list[str] = field(default_factory=list)  # magics that only show or install
    not_run: list[str] = field(default_factory=list)  # magics that may do part of the work

    def place_of(self, line: int) -> tuple[int, int]:
        """The cell that a line of the script is in, and its line there."""
        index = bisect.bisect_right(self.starts, line, key=lambda start: start[0])
        start, cell = self.starts[max(0, index - 1)]
        return cell, line - start + 1


def name_cells(attempt: Attempt, notebook: Notebook, path: str) -> None:
    """Turn the script's lines in an attempt into cells, and say what was not run."""
    frames = [frame for stack in attempt.stacks for frame in stack.python if frame.file == path]
    cells = []
    for frame in frames:
        cell, frame.line = notebook.place_of(frame.line)
        frame.file = f"{path}, cell {cell}"
        cells.append(cell)
    if cells:
        attempt.title += f", in cell {cells[0]}"
    if notebook.not_run:
        gap = f"{', '.join(notebook.not_run[:3])} was not run; write it as Python"
        attempt.notes.append(gap)
        attempt.unwatched = attempt.unwatched or gap


def as_script(text: str) -> Notebook:
    """Raises ValueError if the text is no notebook, or has no code."""
    cells = [(n, re.sub(r"\r\n?", "\n", code)) for n, code in _code_cells(text) if code.strip()]
    if not cells:
        raise ValueError("it has no code cell")
    whole = "\n".join(code for _, code in cells)
    lines = list(dict.fromkeys(_FUTURE.findall(whole)))  # a script must begin with them
    if re.search(r"\bdisplay\(", whole):
        lines.append("display = lambda *shown, **_: print(*shown)")
    notebook = Notebook()
    for number, code in cells:
        notebook.starts.append((len(lines) + 1, number))
        lines += _without_magics(_FUTURE.sub("pass", code), number, notebook).split("\n")
    notebook.script = "\n".join(lines) + "\n"
    return notebook


def _without_magics(code: str, cell: int, notebook: Notebook) -> str:
    def leave_out(magic: str) -> str:
        left = notebook.ignored if _HARMLESS.match(magic) else notebook.not_run
        left.append(f"`{magic.splitlines()[0][:60]}` in cell {cell}")
        return "pass"

    def replace(found: re.Match[str]) -> str:
        if not _is_between_statements(found.string[: found.start()]):
            return found[0]
        magic = found[0].strip().replace("\\\n", " ")
        return found[1] + (_python_for(magic) or leave_out(magic)) + "\n" * found[0].count("\n")

    first = code.lstrip()
    if first.startswith(_RUNS_PYTHON):
        code = code.replace(first.partition("\n")[0], "", 1)
    elif first.startswith("%%"):
        return leave_out(first.partition("\n")[0])
    return _MAGIC.sub(replace, code)


def _is_between_statements(before: str) -> bool:
    """False inside a string or brackets, where % and ! are Python's own."""
    plain = _MAGIC.sub(r"\1pass", before)
    plain = re.sub(r"(?s)('''|\"\"\").*?\1|'[^'\n]+'|\"[^\"\n]+\"|#[^\n]*", "", plain)
    depth = sum(map(plain.count, "([{")) - sum(map(plain.count, ")]}"))
    return depth <= 0 and not re.search("'''|\"\"\"", plain) and not plain.endswith("\\\n")


def _python_for(magic: str) -> str | None:
    """One line of Python that does what the magic does, if there is one."""
    if _HARMLESS.match(magic):
        return None
    if timed := _TIMED.fullmatch(magic):
        return timed[1] + timed[2]
    if re.search(r"[{$]", magic):  # IPython would fill in the notebook's variables
        return None
    if variable := re.fullmatch(r"%env +(\w+)[= ] *(.*)", magic):
        return f"__import__('os').environ[{variable[1]!r}] = {variable[2]!r}"
    if folder := re.fullmatch(r"%cd +([^-~'\"].*)", magic):
        return f"__import__('os').chdir({folder[1]!r})"
    if magic.startswith("!"):
        # Jupyter goes on after any status, but a Python job that fails is what we look for.
        run = "check_call" if re.search(r"\b(python[\d.]*|torchrun|pytest)\b", magic) else "call"
        return f"__import__('subprocess').{run}({magic[1:]!r}, shell=True)"
    return None
