"""Targets: the catalogue's repros, a team's own, plain scripts and command lines."""

import fnmatch
import functools
import hashlib
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.formats.header import Header, ScriptMetadata, parse_script
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.core.results.model import Repro
from torchrepro.core.text import counted, storable
from torchrepro.core.usage.notebooks import Notebook, as_script
from torchrepro.core.validation import validate
from torchrepro.files import read_source, read_text

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries repros/, evidence/ and matrix.yaml inside the package; a checkout, beside src/.
IS_CHECKOUT = not (_PACKAGE / "data").is_dir()
DATA = _PACKAGE.parents[1] if IS_CHECKOUT else _PACKAGE / "data"
LARGEST_NOTEBOOK = 200_000_000  # bytes; pictures are kept in it
_SCRIPTS = (".py", ".ipynb")
_MOST_NAMED = 20


@dataclass(frozen=True)
class Target:
    """Something to run: a repro, a plain script, a command line or a pytest suite."""

    id: str
    path: Path | None = None
    command: str | None = None
    metadata: ScriptMetadata = field(default=ScriptMetadata(), compare=False)
    former_id: str | None = field(default=None, compare=False)  # by position, in older waivers
    suite: str | None = None  # pytest's arguments
    folder: Path | None = None  # where a notebook, or a suite of the settings, runs
    notebook: Notebook | None = field(default=None, compare=False)
    left_out: tuple[str, ...] = field(default=(), compare=False)  # of the folder that it is from
    is_named: bool = field(default=False, compare=False)  # by itself, not by a glob or a folder

    @property
    def exact_id(self) -> str:
        """An id that no other command has, whatever others there are and in whatever order."""
        if self.command is None:
            return self.id
        words = redact(shlex.join(shlex.split(self.command)), secrets_in(os.environ))
        return f"{_name_of(self.command)}-{hashlib.sha256(os.fsencode(words)).hexdigest()[:6]}"

    @property
    def ids(self) -> list[str]:
        """Every id that a waiver may use for it."""
        ids = [self.id, self.exact_id, self.former_id]
        if self.path and not self.in_catalogue:
            here = Path.cwd()
            project = (f for f in (here, *here.parents) if (f / "pyproject.toml").is_file())
            starts = (here, next(project, here))
            ids += [storable(os.path.relpath(self.path, start)) for start in starts]
        return list(dict.fromkeys(filter(None, ids)))

    @property
    def source(self) -> str:
        """The text that Python runs."""
        assert self.path
        return self.notebook.script if self.notebook else read_source(self.path)

    @property
    def header(self) -> Header | None:
        return self.metadata.header

    @property
    def has_signatures(self) -> bool:
        """Whether it says how it fails. If it does not, any failure is the one looked for."""
        return bool(self.header and self.header.signatures)

    @property
    def in_catalogue(self) -> bool:
        """Whether it ships with torchrepro."""
        return self.path is not None and self.path.parent == DATA / "repros"

    @property
    def words(self) -> list[str]:
        """The words that name this target on a command line."""
        if self.suite is not None:
            # argparse would take a lone word that starts with - for a flag.
            line = " ".join(map(_as_one_word, shlex.split(self.suite)))
            return [f"--pytest={line}"] if line[:1] == "-" else ["--pytest", line]
        if self.path is None:
            return ["--command", self.command or ""]
        return [self.id if self.in_catalogue else display_path(self.path)]

    @functools.cached_property
    def evidence(self) -> Evidence:
        if self.path is None or self.header is None:
            return Evidence()
        return read_evidence(evidence_folder(self.path) / f"{self.id}.json")

    def with_header(self, header: Header | None) -> "Target":
        return replace(self, metadata=replace(self.metadata, header=header))

    def describe(self, *, with_evidence: bool = True) -> Repro:
        """Its header and evidence, as results hold them."""
        assert self.header
        return Repro.model_construct(
            **dict(self.header),
            id=self.id,
            path=storable(str(self.path)),
            name_to_run=storable(self.words[0]),
            evidence=self.evidence.records if with_evidence else None,
        )


def display_path(path: Path) -> str:
    """The path as a user would type it in the current folder."""
    here = Path.cwd()
    shown = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f"./{shown}" if shown.startswith("-") else shown


def stored_path(path: Path) -> str:
    """The same, in a form that results can hold."""
    return storable(display_path(path.absolute()))


def evidence_folder(script: Path) -> Path:
    return script.parent.parent / "evidence"


def read_evidence(path: Path) -> Evidence:
    if not path.exists():
        return Evidence()
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}); restore it or delete it") from None
    if isinstance(data, dict) and data.get("format", 1) != 1:
        raise InputError(f"{path} has format {data['format']}; upgrade torchrepro to read it")
    return validate(Evidence, data, str(path))


def load_script(path: Path) -> Target:
    """Load a Python script or a notebook."""
    path = Path(os.path.abspath(path))
    id, shown = storable(path.stem), display_path(path)
    if path.suffix.lower() == ".ipynb":
        try:
            notebook = as_script(read_text(path, LARGEST_NOTEBOOK))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{shown} is no notebook that can run: {error}") from None
        return Target(id, path, folder=path.parent, notebook=notebook)
    source = read_source(path)
    # JSON and much YAML are valid Python too, and would pass.
    if path.suffix.lower() != ".py" and not re.search(r"(?m)^\s*(from \S+ )?import \w", source):
        raise InputError(f"{shown} is neither Python nor a notebook; a program takes --command")
    return Target(id, path, metadata=parse_script(source, shown))


def command_target(command: str) -> Target:
    if not _split(command, "--command"):
        raise InputError("--command is empty")
    return Target(_name_of(command), command=command)


def suite_target(arguments: str, folder: Path | None = None) -> Target:
    words = _split(arguments, "--pytest")
    if words[:1] == ["pytest"] and not ((folder or Path()) / "pytest").exists():
        del words[0]
    has_workers = any(re.match(r"-n(\d|auto|logical|$)|--numprocesses", word) for word in words)
    needs = ScriptMetadata(("pytest", "pytest-xdist") if has_workers else ("pytest",))
    id = storable(redact(shlex.join(["pytest", *words]), secrets_in(os.environ, words)))
    return Target(id, metadata=needs, suite=shlex.join(words), folder=folder)


def _as_one_word(word: str) -> str:
    """For `_split`, which is no shell. Double quotes can stand inside a shell's single ones."""
    if word and not re.search(r"""[\s'"\\]""", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def _split(line: str, flag: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"{flag}: {str(error).lower()}") from None


def hints_for(targets: Sequence[Target]) -> list[str]:
    """Say what of these targets does not run, and point to --pytest where a command runs pytest."""
    hints = []
    if left_out := list(dict.fromkeys(name for target in targets for name in target.left_out)):
        scripts = [name for name in left_out if name.lower().endswith(_SCRIPTS)]
        others = [name for name in left_out if name not in scripts]
        named = ", ".join([*scripts, *others[:_MOST_NAMED]])
        more = (
            f" and {counted(len(others[_MOST_NAMED:]), 'more file')}"
            if others[_MOST_NAMED:]
            else ""
        )
        hints.append(f"Not run: {named}{more}. To run a script of these, name it.")
    for target in targets:
        if target.notebook and target.notebook.ignored:
            hints.append(f"Left out of {target.words[0]}: {', '.join(target.notebook.ignored)}.")
    commands = (shlex.split(target.command) for target in targets if target.command)
    if any(Path(word).name in ("pytest", "py.test") for words in commands for word in words):
        hints.append("A command is one case. With --pytest 'ARGS', each test is a case of its own.")
    return hints


def _name_of(command: str) -> str:
    words = shlex.split(command)
    program = next((word for word in words if not re.match(r"\w+=", word)), "command")
    scripts = [Path(word).stem for word in words if word.endswith(".py")]
    return storable(scripts[0] if scripts else Path(program).name)


def catalogue_ids() -> list[str]:
    return [path.stem for path in _catalogue_paths()]


def catalogue() -> list[Target]:
    return [load_script(path) for path in _catalogue_paths()]


def _catalogue_paths() -> list[Path]:
    return sorted(filter(_is_target, (DATA / "repros").glob("*.py")))


def is_source(path: Path) -> bool:
    return path.suffix.lower() in _SCRIPTS


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_target(path: Path) -> bool:
    """A file whose name starts with _ is a helper of the scripts beside it."""
    return is_source(path) and not path.name.startswith(("_", ".", "conftest."))


def _in_folder(top: Path) -> list[Target]:
    """Load the scripts and notebooks in a folder and below it, and note all else that it holds."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    scripts: list[Path] = []
    left_out: list[Path] = []
    for folder, folders, names in os.walk(top, onerror=refuse):
        for name in sorted(names):
            path = Path(folder, name)
            (scripts if _is_target(path) else left_out).append(path)
        below = [Path(folder, name) for name in sorted(folders) if name != "__pycache__"]
        folders[:] = [path.name for path in below if _may_hold_targets(path)]
        left_out += [path for path in below if not _may_hold_targets(path)]
    if not scripts:
        raise InputError(f"{top} holds no .py scripts or notebooks")
    shown = tuple(map(stored_path, left_out))
    return [replace(load_script(script), left_out=shown) for script in scripts]


def _may_hold_targets(folder: Path) -> bool:
    return not (is_environment(folder) or folder.is_symlink() or folder.name.startswith(("_", ".")))


Own = Callable[[], Sequence[Target]]  # gives the targets in the user's settings, when they matter


def find_targets(
    names: Sequence[str], commands: Sequence[str] = (), own: Own = tuple, suites: Sequence[str] = ()
) -> list[Target]:
    """Look up ids, globs of ids, scripts and folders. With no name or command, give all repros."""
    if not (names or commands or suites):
        return distinct([*catalogue(), *(target for target in own() if target.header)])
    targets = [target for name in names for target in _find(name, own)]
    return distinct([*targets, *map(command_target, commands), *map(suite_target, suites)])


def one_target(name: str, own: Own = tuple) -> Target:
    found = _find(name, own)
    if len(found) > 1:
        raise InputError(f"{name} names {len(found)} targets; name one")
    return found[0]


def distinct(targets: Sequence[Target]) -> list[Target]:
    """Drop repeats and give each target an id of its own, since results are filed by id.

    Where several share a name, commands get their exact ids, and scripts their paths.
    """
    by_name: dict[str, list[Target]] = defaultdict(list)
    kept: list[Target] = []
    for target in targets:
        namesakes = by_name[target.id]
        if any(_is_repeat(target, other) for other in namesakes):
            continue
        if target.command is not None:
            by_position = f"{target.id}-{len(kept) + 1}" if namesakes else target.id
            target = replace(target, former_id=target.former_id or by_position)
        namesakes.append(target)
        kept.append(target)
    return [
        _told_apart(target) if by_name[target.id][1:] else _without_position(target)
        for target in kept
    ]


def _is_repeat(target: Target, other: Target) -> bool:
    if target.command is not None and other.command is not None:
        return shlex.split(target.command) == shlex.split(other.command)
    if target == other or not (target.header and other.header):
        return target == other
    # Evidence is filed by a repro's name. A checkout's repros are those of the installed package.
    if (target.in_catalogue or other.in_catalogue) and target.source == other.source:
        return True
    raise InputError(f"{other.path} and {target.path} have the same name; rename one")


def _told_apart(target: Target) -> Target:
    if target.command is not None:
        return replace(target, id=target.exact_id)
    if target.header:
        return target
    where = stored_path(target.path or target.folder or Path.cwd())
    return replace(target, id=where if target.path else f"{target.id} in {where}")


def _without_position(target: Target) -> Target:
    return replace(target, former_id=None) if target.former_id == target.id else target


def _find(name: str, own: Own) -> list[Target]:
    ids = catalogue_ids()
    if name in ids or os.path.isfile(name):
        path = DATA / "repros" / f"{name}.py" if name in ids else Path(name)
        return [replace(load_script(path), is_named=True)]
    if os.path.isdir(name):
        return _in_folder(Path(name))
    pattern, theirs = _folded(name), own()
    found = [load_script(DATA / "repros" / f"{id}.py") for id in fnmatch.filter(ids, pattern)]
    found += [target for target in theirs if fnmatch.fnmatch(_folded(target.id), pattern)]
    if not found:
        known = [*ids, *(target.id for target in theirs)]
        hint = suggest(Path(name).stem, known) or " `torchrepro list` shows the ids."
        raise InputError(f"no repro, script or folder named {name!r}.{hint}")
    return found


def _folded(id: str) -> str:
    return id.lower().replace("-", "_")


def in_areas(targets: Sequence[Target], areas: Sequence[str]) -> list[Target]:
    """Keep the repros of these areas. A script without a header has no area, and always stays."""
    if not areas:
        return list(targets)
    known = {t.header.area for t in (*catalogue(), *targets) if t.header}
    wanted = {area.lower() for area in areas}
    for area in sorted(wanted - known):
        hint = suggest(area, known) or f" There are: {', '.join(sorted(known))}."
        raise InputError(f"no area named {area!r}.{hint}")
    kept = [t for t in targets if t.header is None or t.header.area in wanted]
    for target in targets:
        if target.is_named and target not in kept:
            raise InputError(f"{target.id} is named, but is not of that area; drop one of the two")
    return kept
