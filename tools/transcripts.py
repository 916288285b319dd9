"""Runs a page's shell blocks as written, in a copy of the checkout, and shows what they print.

A comment on the line before a block, such as `<!-- status = 1, keep = '^Gate' -->`, holds the
fields of `Block` in TOML. In a `console` block, a command follows `$ ` and the rest is its output.
"""

import dataclasses
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = ("README.md", "docs/tutorial.md")

_BLOCK = re.compile(r"(?m)^(?:<!-- (.*) -->\n)?```(\w*)\n((?s:.*?))^```$")
_UNTRACKED = (".git", ".venv", ".nox", ".hypothesis", ".*_cache", "__pycache__", "dist")
_WIDEST = 116


class Mismatch(Exception):
    """A command did not do what its page says."""


@dataclasses.dataclass(frozen=True)
class Block:
    language: str
    text: str
    span: tuple[int, int]
    status: int = 0  # of each of its commands
    keep: str = ".+"  # show the lines that this matches
    file: str = ""  # save the block under this name
    downloads: bool = False
    skip: str = ""  # why it is never run here

    @property
    def commands(self) -> list[str]:
        if self.file:
            folder = shlex.quote(str(Path(self.file).parent))
            return [f"mkdir -p {folder}; printf %s {shlex.quote(self.text)} > {self.file}"]
        if self.language == "console":
            return re.findall(r"(?m)^\$ (.*)", self.text)
        return self.text.splitlines() if self.language == "sh" else []


def blocks_of(page: str) -> list[Block]:
    return [
        Block(found[2], found[3], found.span(3), **tomllib.loads(f"_={{{found[1] or ''}}}")["_"])
        for found in _BLOCK.finditer(page)
    ]


def refreshed(page: str, *, downloads: bool) -> str:
    """Give the page with today's output. A block that is not run keeps what it has."""
    blocks = [b for b in blocks_of(page) if not b.skip and (downloads or not b.downloads)]
    endings = iter(_run([command for block in blocks for command in block.commands]))
    shown = [
        (block, [_shown(block, c, *next(endings)) for c in block.commands]) for block in blocks
    ]
    for block, parts in reversed(shown):
        if block.language == "console":
            page = page[: block.span[0]] + "".join(parts) + page[block.span[1] :]
    return page


def _run(commands: list[str]) -> list[tuple[int, str]]:
    """Run them in one shell, so that `cd` lasts. Give the status and the output of each."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        clone = shutil.copytree(ROOT, home / "clone", ignore=shutil.ignore_patterns(*_UNTRACKED))
        script = "".join(
            f"{{ {command}\n}} > {home}/{number}.log 2>&1; echo $?\n"
            for number, command in enumerate(commands)
        )
        variables = {"TORCHREPRO_CACHE": str(home / "cache"), **os.environ}
        variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        variables.pop("FORCE_COLOR", None)
        variables["GIT_CONFIG_GLOBAL"] = os.devnull
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "docs", f"GIT_{role}_EMAIL": "docs@example.org"}
        statuses = subprocess.check_output(["bash", "-c", script], cwd=clone, env=variables)
        outputs = ((home / f"{number}.log").read_text() for number in range(len(commands)))
        cache = variables["TORCHREPRO_CACHE"]
        return [
            (int(status), output.replace(cache, "~/.cache/torchrepro").replace(str(home), "~"))
            for status, output in zip(statuses.split(), outputs, strict=True)
        ]


def _shown(block: Block, command: str, status: int, output: str) -> str:
    if status != block.status:
        raise Mismatch(f"`{command}` exited {status}, not {block.status}:\n{output}")
    if block.language != "console":
        return ""
    lines = excerpt(output, block.keep)
    if not lines:
        raise Mismatch(f"`{command}` printed nothing that fits {block.keep!r}:\n{output}")
    return "".join(f"{line}\n" for line in (f"$ {command}", *lines))


def excerpt(output: str, keep: str) -> list[str]:
    """Give the lines that `keep` touches, with "..." for what lies between them."""
    kept: set[int] = set()
    for found in re.finditer(keep, output, re.MULTILINE):
        first, last = (output.count("\n", 0, end) for end in found.span())
        kept.update(range(first, last + 1))
    numbered = list(enumerate(output.splitlines()))[
        min(kept, default=0) : max(kept, default=-1) + 1
    ]
    lines: list[str] = []
    for is_kept, run in itertools.groupby(numbered, lambda pair: pair[0] in kept):
        texts = [text for _, text in run]
        lines += map(_shortened, texts) if is_kept else ["..." * any(texts)]
    return lines


def _shortened(line: str) -> str:
    return line if len(line) <= _WIDEST else line[:_WIDEST].rsplit(" ", 1)[0] + " ..."
