"""The conda packages of a build, on top of which uv installs the rest."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from torchrepro.builds.conda.packages import CondaPackage
from torchrepro.builds.conda.programs import NoSolution
from torchrepro.builds.conda.recipe import TORCHS_OWN, Recipe
from torchrepro.builds.conda.specs import Spec
from torchrepro.builds.conda.tools import Tools
from torchrepro.builds.interpreters import version_of
from torchrepro.builds.pins.graph import reachable
from torchrepro.builds.pins.pinned import SIBLINGS, Pinned
from torchrepro.builds.spec import BuildSpec
from torchrepro.core.progress import Progress
from torchrepro.core.versions import CONDA_FORGE, is_python_version, minor, number_of


class CondaBases:
    """Has the user's own program do all the solving, and each solve once in a run."""

    def __init__(self, tools: Tools, progress: Progress) -> None:
        self.tools = tools
        self._progress = progress
        self._lock = threading.Lock()
        self._solved: dict[tuple[Recipe, str | None], Recipe] = {}

    def settle(self, recipe: Recipe, python: str | None, *, without_torch: bool = False) -> Recipe:
        """Give a manifest its packages. Without `python`, the solver chooses one."""
        if recipe.packages:
            return recipe
        specs = [s for s in recipe.specs if not (without_torch and TORCHS_OWN.fullmatch(s.name))]
        asked = replace(recipe, specs=tuple(specs))
        with self._lock:
            if (asked, python) not in self._solved:
                wanted = replace(asked, specs=(*specs, *_python_specs(python)))
                packages = self.tools.find(prefer_pixi=recipe.is_pixi).solve(wanted)
                solved = replace(recipe, packages=tuple(sorted(packages, key=lambda p: p.name)))
                self._solved[asked, python] = self._solved[asked, solved.python] = solved
            return replace(recipe, packages=self._solved[asked, python].packages)

    def packages_of(self, spec: BuildSpec) -> tuple[CondaPackage, ...]:
        """Empty for a build in which conda has no part."""
        own = spec.locked.conda if spec.locked else None
        project = spec.installed.conda if spec.installed else None
        if not spec.source.channel:
            base = project or own
            return base.without_torch if base else ()
        if own and own.torch and (project is None or _holds_the_rest(own, project)):
            return own.packages
        assert spec.wheel
        torch = Spec("pytorch", str(spec.wheel.version), "*cpu*", spec.source.channel)
        torch = replace(own.torch_specs[0], channel=None) if own and own.torch else torch
        guests = spec.installed.packages if spec.installed else ()
        names = {p.name for p in guests} | (project.names if project else set())
        wanted = [torch, *_python_specs(spec.python), *(Spec(n) for n in SIBLINGS if n in names)]
        theirs = [c for recipe in (own, project) if recipe for c in recipe.channels]
        for_the_rest = [] if spec.source.name == CONDA_FORGE else [CONDA_FORGE]
        channels = tuple(dict.fromkeys([spec.source.channel, *(theirs or for_the_rest)]))
        recipe = replace(
            own or project or Recipe(), channels=channels, packages=(), is_strict=False
        )
        *strict, loosest = _ways_to_keep(project) if project else [[Spec("numpy")]]
        for kept in strict:
            with contextlib.suppress(NoSolution):
                return self.settle(replace(recipe, specs=(*wanted, *kept)), None).packages
        if strict:
            self._progress.say(f"Your project's versions do not all fit {spec.label}; some move.")
        return self.settle(replace(recipe, specs=(*wanted, *loosest)), None).packages


def below_torch(recipe: Recipe) -> set[str]:
    """Name pytorch and all that it needs. Where the file does not say, that may be anything."""
    needs = {package.name: package.needs for package in recipe.packages}
    if recipe.torch is None or recipe.torch.depends is None:
        return set(needs)
    return set(reachable(["pytorch"], lambda name: needs.get(name, ())))


def in_order_of_need(packages: Sequence[CondaPackage]) -> list[CondaPackage]:
    """micromamba installs a list as it comes, and pure Python packages need Python's folder."""
    by_name = {package.name: package for package in packages}
    ordered: dict[str, CondaPackage] = {}

    def add(name: str) -> None:
        if package := by_name.pop(name, None):
            for needed in package.needs:
                add(needed)
            ordered[name] = package

    for name in ["python", *by_name]:
        add(name)
    return list(ordered.values())


def suits(torch: CondaPackage, package: Pinned) -> bool:
    """Whether conda's torch can live with PyPI's version of a package."""
    for name, needed in zip(torch.needs, torch.depends or (), strict=True):
        if name.replace("_", "-") == package.name:
            try:
                allowed = SpecifierSet(Spec.parse(needed).version.removeprefix("*"))
            except ValueError:  # a range that only conda can read
                return False
            return allowed.contains(package.known_version or "0", prereleases=True)
    return True


def _python_specs(python: str | None) -> list[Spec]:
    if python is None:
        return [Spec("python")]
    version = python if is_python_version(python) else minor(version_of(python))
    free_threaded = [Spec("python-freethreading")] if version.endswith("t") else []
    return [Spec("python", f"{number_of(version)}.*"), *free_threaded]


def _holds_the_rest(own: Recipe, project: Recipe) -> bool:
    """Whether they differ in no more than torch and what it needs, as a lock's revisions do."""
    torchs = below_torch(project) if project.torch else set()
    return all(own.get(p.name) == p for p in _rest_of(project) if p.name not in torchs)


def _rest_of(project: Recipe) -> Sequence[CondaPackage]:
    """What a project has for its own sake. Libraries follow from that."""
    needed = {name for package in project.packages for name in package.needs}
    return [p for p in project.without_torch if p.pypi_name or p.name not in needed | {"python"}]


def _ways_to_keep(project: Recipe) -> Iterator[list[Spec]]:
    """From all at their versions, over all but what torch needs, to any that the file allows."""
    asked = [s for s in project.specs if not TORCHS_OWN.fullmatch(s.name)]
    rest = _rest_of(project)
    for free in (set(), below_torch(project) if project.torch else {"numpy"}, project.names):
        yield [*asked, *(Spec(p.name, "*" if p.name in free else p.version) for p in rest)]
