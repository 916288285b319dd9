"""A build's own copy of a local project that compiles code.

An editable install compiles into the project's folder, which is the user's and is shared by all
builds. So it is made from a copy, whose Python files are brought up to date before each run.
"""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchrepro.builds.environment import site_packages
from torchrepro.core.errors import BuildError
from torchrepro.files import write_text
from torchrepro.process.stacks import INSIDE

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_BUILD_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
_ASKS_FOR_A_COMPILER = re.compile(
    rb"(ext|cffi)[-_]modules|build_ext|maturin|mesonpy|scikit.build|setuptools.rust|hatch.cython"
    rb"|hatch.mypyc|mypycify"
)
_COMPILES_PYTHON = re.compile(rb"cythonize|hatch.cython|mypyc|Cython")
_NATIVE = re.compile(
    r".*\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tpp|cu|cuh|hip|sycl|pyx|pxd|pxi|rs|s|asm"
    r"|f|f90|pyf|i|cmake|mk)(\.in|\.tp|\.j2|\.jinja)?|CMakeLists\.txt|Makefile|meson\.build"
    r"|Cargo\.(toml|lock)",
    re.IGNORECASE,
)
_COMPILED = re.compile(r".*\.(so(\.\d+)*|o|a|cubin|fatbin)")
_MARKS_OF_OUTPUT = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt", "CACHEDIR.TAG"}
_MOST_LINKS = 1000  # a folder with more files, and no code, is linked whole
_FINDER = "_torchrepro_copies"


class Tree:
    """A local project's folder, in which the cache may lie."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self.folder = folder.resolve()
        self._cache = cache

    def compiles(self) -> bool:
        """Whether installing it would compile code."""
        if self._build_files_match(_ASKS_FOR_A_COMPILER):
            return True
        has_script = any((self.folder / name).is_file() for name in _BUILD_SCRIPTS)
        return has_script and any(_NATIVE.fullmatch(path.name) for path in self.files())

    def stamp(self) -> str:
        """Changes with what is compiled. Empty for a project that compiles nothing."""
        if not self.compiles():
            return ""
        is_source = _is_code if self._build_files_match(_COMPILES_PYTHON) else _NATIVE.fullmatch
        sources = [p for p in self.files() if is_source(p.name) or p.name in _BUILD_SCRIPTS]
        return repr([(str(p), hashlib.sha256(p.read_bytes()).hexdigest()) for p in sources])

    def files(self) -> list[Path]:
        """All but what was compiled. A folder among them stands for all that it holds."""
        return [path for path in self._walk(self.folder, ()) if not _COMPILED.fullmatch(path.name)]

    def _build_files_match(self, pattern: re.Pattern[bytes]) -> bool:
        files = (self.folder / name for name in (*BUILD_FILES, *_BUILD_SCRIPTS))
        return any(pattern.search(file.read_bytes()) for file in files if file.is_file())

    def _walk(self, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        real = folder.resolve()
        if real == self._cache or any(other.is_relative_to(real) for other in above):
            return
        entries = []
        with contextlib.suppress(PermissionError):
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if above and _MARKS_OF_OUTPUT.intersection(entry.name for entry in entries):
            return
        found: list[Path] = []
        for entry in entries:
            path = folder / entry.name
            if entry.name == ".git" or os.path.isfile(path):
                found.append(path)
            elif os.path.isdir(path) and not self._is_output(path):
                found += self._walk(path, (*above, real))
        needs_copy = any(_is_code(p.name) or _COMPILED.fullmatch(p.name) for p in found)
        yield from [folder] if len(found) > _MOST_LINKS and not needs_copy else found

    def _is_output(self, folder: Path) -> bool:
        is_litter = folder.name.startswith(".") or folder.name.endswith(("__pycache__", "egg-info"))
        return is_litter or folder == self.folder / "build"


class Copies:
    """Those in one build's folder."""

    def __init__(self, build: Path, cache: Path) -> None:
        self._build = build
        self._cache = cache
        self.record = build / "copies.json"  # absent if there are none

    def make(self, folders: list[Path]) -> dict[Path, Path]:
        """Copy the projects that compile, and have the build import them from there."""
        trees = {folder: Tree(folder, self._cache) for folder in folders}
        trees = {folder: tree for folder, tree in trees.items() if tree.compiles()}
        if trees:
            write_text(self.record, json.dumps({str(tree.folder): {} for tree in trees.values()}))
            self.refresh()
            site = site_packages(self._build)
            places = {str(tree.folder): str(self._place(tree)) for tree in trees.values()}
            shutil.copyfile(INSIDE / "copies.py", site / f"{_FINDER}.py")
            write_text(site / f"{_FINDER}.pth", f"import {_FINDER}; {_FINDER}.use({places!a})\n")
        return {folder: self._place(tree) for folder, tree in trees.items()}

    def refresh(self) -> None:
        """Repeat the user's edits, and leave what the backend wrote. The caller holds the lock."""
        record = json.loads(self.record.read_bytes())
        try:
            for folder, before in record.items():
                record[folder] = self._update(Tree(Path(folder), self._cache), before)
        except OSError as error:
            raise BuildError(f"cannot copy your project into the build: {error}") from None
        write_text(self.record, json.dumps(record))

    def _update(self, tree: Tree, before: dict[str, str]) -> dict[str, str]:
        now = {str(path.relative_to(tree.folder)): _state(path) for path in tree.files()}
        place = self._place(tree)
        for name in before.keys() - now.keys():
            # Never through a link to a folder, which leads to the user's own files.
            if (place / name).parent.resolve().is_relative_to(place):
                _remove(place / name)
        for name in (name for name in now if now[name] != before.get(name)):
            source, copy = tree.folder / name, place / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.parent.resolve().is_relative_to(place):
                continue
            _remove(copy)
            if now[name]:
                shutil.copy2(source, copy)
            else:
                copy.symlink_to(source)
        return now

    def _place(self, tree: Tree) -> Path:
        digest = hashlib.sha256(os.fsencode(tree.folder)).hexdigest()[:8]
        return self._build.resolve() / "copies" / digest / tree.folder.name


def _is_code(name: str) -> bool:
    return name.endswith(".py") or name in BUILD_FILES or bool(_NATIVE.fullmatch(name))


def _state(path: Path) -> str:
    """Changes when code is edited. Empty for all else, which is linked and so is never behind."""
    if not (_is_code(path.name) and path.is_file()):
        return ""
    status = path.stat()
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
