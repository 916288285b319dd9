"""Which of a project's files can be in one program, as far as their imports tell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property


class Programs:
    def __init__(self, imports: Mapping[str, Iterable[str]]) -> None:
        """`imports` gives each file's imported names. A relative one begins with `_.`."""
        self._imports = imports
        self._known: dict[str, set[str]] = {}

    def around(self, file: str) -> set[str]:
        """The file, those that lead to it by imports, and all that any of these imports."""
        if file not in self._known:
            imported, importing = self._links
            self._known[file] = _reach(_reach({file}, importing), imported)
        return self._known[file]

    def is_inside(self, name: str) -> bool:
        """Whether an imported name is of the project's own."""
        return any(self._files_of(name))

    def _files_of(self, name: str) -> Iterator[str]:
        """Those that an import of it runs."""
        parts = tuple(name.removeprefix("_.").split("."))
        for end in range(1, len(parts) + 1):
            yield from self._by_module.get(parts[:end], ())

    @cached_property
    def _by_module(self) -> dict[tuple[str, ...], list[str]]:
        files = defaultdict(list)
        for file in self._imports:
            parts = tuple(file.rpartition(".")[0].removesuffix("/__init__").split("/"))
            for start in range(len(parts)):  # any folder may be on sys.path
                files[parts[start:]].append(file)
        return files

    @cached_property
    def _links(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        imported: dict[str, set[str]] = defaultdict(set)
        importing: dict[str, set[str]] = defaultdict(set)
        for file, names in self._imports.items():
            packages = file.split("/")[:-1]  # Python runs their __init__.py before the file
            above = (f"{'/'.join(packages[: n + 1])}/__init__.py" for n in range(len(packages)))
            imported[file].update(filter(self._imports.__contains__, above))
            for other in (other for name in names for other in self._files_of(name)):
                imported[file].add(other)
                importing[other].add(file)
        return imported, importing


def _reach(files: set[str], links: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(files), list(files)
    while waiting:
        fresh = links.get(waiting.pop(), set()) - found
        found |= fresh
        waiting += fresh
    return found
