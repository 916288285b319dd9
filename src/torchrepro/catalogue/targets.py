"""Targets: the catalogue's repros, a team's own, plain scripts and command lines."""

import fnmatch
import functools
import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchrepro._files import read_source, read_text
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.evidence import Evidence
from torchrepro.core.header import Header, ScriptMetadata, parse_script
from torchrepro.core.model import Repro
from torchrepro.core.secrets import redact, secrets_in
from torchrepro.core.text import storable
from torchrepro.core.validation import validate

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries repros/, evidence/ and matrix.yaml inside the package; a checkout, beside src/.
IS_CHECKOUT = not (_PACKAGE / "data").is_dir()
DATA = _PACKAGE.parents[1] if IS_CHECKOUT else _PACKAGE / "data"


@dataclass(frozen=True)
class Target:
    """Something to run: a repro, a plain script, a command line or a pytest suite."""

    id: str
    path: Path | None = None
    command: str | None = None
    metadata: ScriptMetadata = field(default=ScriptMetadata(), compare=False)
    former_id: str | None = field(default=None, compare=False)  # by position, in older waivers
    suite: str | None = None  # pytest's arguments
    folder: Path | None = None  # where a suite of the settings runs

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
        return list(dict.fromkeys(filter(None, (self.id, self.exact_id, self.former_id))))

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
            return [f"--pytest={self.suite}"] if self.suite[:1] == "-" else ["--pytest", self.suite]
        if self.path is None:
            return ["--command", self.command or ""]
        return [self.id if self.in_catalogue else display_path(self.path)]

    @functools.cached_property
    def evidence(self) -> Evidence:
        if self.path is None or self.header is None:
            return Evidence()
        return read_evidence(evidence_folder(self.path) / f"{self.id}.json")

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
    path = Path(os.path.abspath(path))
    return Target(
        storable(path.stem), path, metadata=parse_script(read_source(path), display_path(path))
    )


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


def _split(line: str, flag: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"{flag}: {str(error).lower()}") from None


def hints_for(targets: Sequence[Target]) -> list[str]:
    """Point to --pytest where a command runs pytest."""
    commands = (shlex.split(target.command) for target in targets if target.command)
    if any(Path(word).name in ("pytest", "py.test") for words in commands for word in words):
        return ["A command is one case. With --pytest 'ARGS', each test is a case of its own."]
    return []


def _name_of(command: str) -> str:
    words = shlex.split(command)
    program = next((word for word in words if not re.match(r"\w+=", word)), "command")
    scripts = [Path(word).stem for word in words if word.endswith(".py")]
    return storable(scripts[0] if scripts else Path(program).name)


def catalogue_ids() -> list[str]:
    return [path.stem for path in _scripts_in(DATA / "repros")]


def catalogue() -> list[Target]:
    return [load_script(path) for path in _scripts_in(DATA / "repros")]


def _scripts_in(folder: Path) -> list[Path]:
    scripts = (path for path in folder.iterdir() if path.suffix.lower() == ".py")
    return sorted(p for p in scripts if not p.name.startswith(("_", ".", "conftest.")))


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

    Commands that share a name all get their exact ids.
    """
    by_id: dict[str, Target] = {}
    shared = set()
    for target in targets:
        known = by_id.setdefault(target.id, target)
        if (
            known == target
            or target.suite is not None
            or (target.command and target in by_id.values())
        ):
            continue
        if target.command is not None:
            shared.add(target.id)
            by_id[f"{target.id}-{len(by_id) + 1}"] = target
        elif known.path and target.path and read_source(known.path) != read_source(target.path):
            raise InputError(f"{known.path} and {target.path} have the same name; rename one")
    renamed = (
        replace(target, id=target.exact_id, former_id=by_position)
        if target.command and target.id in shared
        else target
        for by_position, target in by_id.items()
    )
    return list({target.id: target for target in renamed}.values())


def _find(name: str, own: Own) -> list[Target]:
    ids, path = catalogue_ids(), Path(name)
    if name in ids:
        return [load_script(DATA / "repros" / f"{name}.py")]
    if os.path.isfile(name):
        return [load_script(path)]
    if os.path.isdir(name):
        if scripts := _scripts_in(path):
            return [load_script(script) for script in scripts]
        raise InputError(f"{name} holds no .py scripts")
    pattern, theirs = _folded(name), own()
    found = [load_script(DATA / "repros" / f"{id}.py") for id in fnmatch.filter(ids, pattern)]
    found += [target for target in theirs if fnmatch.fnmatch(_folded(target.id), pattern)]
    if not found:
        known = [*ids, *(target.id for target in theirs)]
        hint = suggest(path.stem, known) or " `torchrepro list` shows the ids."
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
    return [t for t in targets if t.header is None or t.header.area in wanted]
