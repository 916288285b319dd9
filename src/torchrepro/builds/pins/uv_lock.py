"""uv.lock: a graph for all platforms at once, walked from the project for one of them.

This finds torch and what it needs without starting uv. What gets installed is what uv exports.
"""

from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.listing import Listed, Listing, choose
from torchrepro.builds.pins.pyproject import default_groups

_SECTIONS = {"extra": "optional-dependencies", "group": "dev-dependencies"}
_Part = tuple[str, int, str | None]  # a package's name, which of its forks, and perhaps an extra


def parse(file: PinFile) -> Listing:
    lock = file.toml
    if lock["version"] != 1:
        raise file.error(f"lock version {lock['version']!r} is unknown. Give `uv export`'s output.")
    file.check_locked_for(lock.get("supported-markers"))
    graph = _Graph(lock, file.project_beside())
    choices = [
        Choice(kind, name)
        for kind, section in _SECTIONS.items()
        for root in graph.roots
        for name in root.get(section, {})
    ]
    # An empty extra is listed only here.
    provided = (root.get("metadata", {}).get("provides-extras", []) for root in graph.roots)
    choices += [Choice("extra", name) for names in provided for name in names]
    choices += [Choice("member", name) for name in graph.members]
    return choose(file, graph.listing, choices, locked=True)


class _Graph:
    def __init__(self, lock: Table, beside: Table) -> None:
        self.lock = lock
        self.beside = beside
        self.forks: dict[str, list[Table]] = defaultdict(list)
        for package in lock["package"]:
            self.forks[package["name"]].append(package)
        self.members = lock.get("manifest", {}).get("members", [])
        self.project = [p for p in lock["package"] if "." in p["source"].values()]
        self.roots = self.project or [p for p in lock["package"] if p["name"] in self.members]

    def listing(self, file: PinFile) -> Listing:
        edges = list(self.lock.get("manifest", {}).get("requirements", []))  # a script's lock
        edges += [{"name": name} for name in file.turned_on("member")]
        active = []
        for root in self.roots:
            edges.append({"name": root["name"]})
            usual = default_groups(self.beside, root.get("dev-dependencies", {}))
            for kind, section in _SECTIONS.items():
                for name in [*file.turned_on(kind), *(usual if kind == "group" else ())]:
                    edges += root.get(section, {}).get(name, [])
                    # How uv spells an extra or group that conflicts with another.
                    active.append(f"{kind}-{len(root['name'])}-{root['name']}-{name}")

        def needs(part: _Part) -> Iterator[_Part]:
            name, fork, extra = part
            package = self.forks[name][fork]
            optional = package.get("optional-dependencies", {}).get(extra, [])
            return self._parts(file, optional if extra else package.get("dependencies", []), active)

        parts = reachable(self._parts(file, edges, active), needs)
        below_torch = reachable([p for p in parts if p[0] == "torch" and not p[2]], needs)
        packages = [self.forks[name][fork] for name, fork, extra in parts if not extra]
        return Listing(
            [
                entry_of(file, package)
                for package in sorted(packages, key=lambda package: package["name"])
                if package not in self.project and "virtual" not in package["source"]
            ],
            torch_dependencies=frozenset(name for name, _, _ in below_torch) - {"torch"},
            requires_python=self.lock.get("requires-python"),
            kind="uv.lock",
        )

    def _parts(self, file: PinFile, edges: list[Table], active: list[str]) -> Iterator[_Part]:
        """Find what these edges lead to, where their markers hold."""
        for edge in (edge for edge in edges if file.applies(edge.get("marker"), active)):
            forks = {
                fork: package.get("resolution-markers", [None])
                for fork, package in enumerate(self.forks[edge["name"]])
                if all(package.get(k) == edge[k] for k in ("version", "source") if k in edge)
            }
            if not forks:
                raise file.error(f"{edge['name']} is needed but not locked. Run `uv lock`.")
            for fork, markers in forks.items():
                # A script's requirements name no fork, so the forks' own markers decide.
                if len(forks) == 1 or any(file.applies(marker, active) for marker in markers):
                    for extra in [None, *edge.get("extra", []), *edge.get("extras", [])]:
                        yield edge["name"], fork, extra


def entry_of(file: PinFile, package: Table) -> Listed:
    """Say which version a locked package has, and where it comes from."""
    name, source = package["name"], package["source"]
    if "registry" in source:
        return Listed(name, f"=={package['version']}", index=file.location(source["registry"]))
    if "git" in source:
        url = urlsplit(source["git"])
        repository = url._replace(query="", fragment="").geturl()
        subdirectory = parse_qs(url.query).get("subdirectory", [""])[0]
        return Listed(name, url=file.git_url(repository, url.fragment, subdirectory))
    place = source.get("url") or source.get("path") or source.get("editable") or source["directory"]
    return Listed(name, url=file.url(place, source.get("subdirectory")))
