"""uv.lock: a graph for all platforms at once, walked from the project for one of them.

This finds torch and what it needs without starting uv. What gets installed is what uv exports.
"""

from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import parse_qs, urlsplit

from torchrepro.builds.pins.file import Choice, PinFile, Table
from torchrepro.builds.pins.listing import Entry, Listing, choose
from torchrepro.builds.pins.pyproject import default_groups

_SECTIONS = {"extra": "optional-dependencies", "group": "dev-dependencies"}


def parse(file: PinFile, lock: Table) -> Listing:
    if lock["version"] != 1:
        raise file.error(f"lock version {lock['version']!r} is unknown. Give `uv export`'s output.")
    if not any(map(file.applies, lock.get("supported-markers") or [None])):
        raise file.error(f"not locked for Python {file.python} on Linux. Lock it for that too.")
    graph = _Graph(file, lock)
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
    return choose(file, graph.listing_with, dict.fromkeys(choices), locked=True)


class _Graph:
    def __init__(self, file: PinFile, lock: Table) -> None:
        self.file = file
        self.lock = lock
        self.beside = file.project_beside()
        self.forks: dict[str, list[Table]] = defaultdict(list)
        for package in lock["package"]:
            self.forks[package["name"]].append(package)
        self.members = lock.get("manifest", {}).get("members", [])
        self.project = [p for p in lock["package"] if "." in p["source"].values()]
        self.roots = self.project or [p for p in lock["package"] if p["name"] in self.members]

    def listing_with(self, choice: Choice | None) -> Listing:
        edges = list(self.lock.get("manifest", {}).get("requirements", []))  # a script's lock
        active = []
        for root in self.roots:
            edges.append({"name": root["name"]})
            for kind, name in filter(None, [*self._chosen(root), choice]):
                if kind in _SECTIONS:
                    edges += root.get(_SECTIONS[kind], {}).get(name, [])
                    # How uv spells an extra or group that conflicts with another.
                    active.append(f"{kind}-{len(root['name'])}-{root['name']}-{name}")
        if choice and choice.kind == "member":
            edges.append({"name": choice.name})

        packages = self._reach(edges, active)
        below_torch = self._reach(
            [edge for p in packages if p["name"] == "torch" for edge in p.get("dependencies", [])],
            active,
        )
        return Listing(
            [
                self._entry(package)
                for package in packages
                if package not in self.project and "virtual" not in package["source"]
            ],
            torch_dependencies=frozenset(p["name"] for p in below_torch) - {"torch"},
            requires_python=self.lock.get("requires-python"),
            kind="uv.lock",
        )

    def _chosen(self, root: Table) -> list[Choice]:
        usual = default_groups(self.beside, list(root.get("dev-dependencies", {})))
        groups = [Choice("group", name) for name in [*usual, *self.file.turned_on(None, "group")]]
        return groups + [Choice("extra", name) for name in self.file.turned_on(None, "extra")]

    def _reach(self, edges: Iterable[Table], active: list[str]) -> list[Table]:
        pending = list(edges)
        reached: dict[int, Table] = {}
        followed = set()
        while pending:
            edge = pending.pop()
            if not self.file.applies(edge.get("marker"), active):
                continue
            for package in self._targets(edge, active):
                reached[id(package)] = package
                for extra in [None, *edge.get("extra", []), *edge.get("extras", [])]:
                    if (id(package), extra) not in followed:
                        followed.add((id(package), extra))
                        optional = package.get("optional-dependencies", {}).get(extra, [])
                        pending += optional if extra else package.get("dependencies", [])
        return sorted(reached.values(), key=lambda package: package["name"])

    def _targets(self, edge: Table, active: list[str]) -> list[Table]:
        targets = [
            package
            for package in self.forks[edge["name"]]
            if all(package.get(key) == edge[key] for key in ("version", "source") if key in edge)
        ]
        if not targets:
            raise self.file.error(f"{edge['name']} is needed but not locked. Run `uv lock`.")
        if len(targets) == 1:
            return targets
        # A script's requirements name no fork, so the forks' own markers decide.
        return [
            package
            for package in targets
            if any(self.file.applies(m, active) for m in package.get("resolution-markers", [None]))
        ]

    def _entry(self, package: Table) -> Entry:
        name, source = package["name"], package["source"]
        if "registry" in source:
            index = self.file.location(source["registry"])
            return Entry(name, f"=={package['version']}", index=index)
        if "git" in source:
            url = urlsplit(source["git"])
            repository = url._replace(query="", fragment="").geturl()
            subdirectory = parse_qs(url.query).get("subdirectory", [""])[0]
            return Entry(name, url=self.file.git_url(repository, url.fragment, subdirectory))
        place = source.get("url") or source.get("path") or source.get("editable")
        url_or_path = place or source["directory"]
        return Entry(name, url=self.file.url(url_or_path, source.get("subdirectory")))
