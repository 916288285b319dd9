"""How a project tells uv to build the packages that have no wheel."""

import hashlib
from collections.abc import Sequence
from typing import Any, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, ValidationError

from torchrepro.builds.pins import uv_settings
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import Listing

_STAMP_VARIABLE = "TORCHREPRO_BUILD_CONSTRAINTS"


class _Table(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)


class _BuildDependency(_Table):
    requirement: str
    match_runtime: bool = False


class BuildSettings(_Table):
    """The keys of uv's that bear on building. Any other could change what is installed."""

    no_build_isolation: bool = False
    no_build_isolation_package: list[str] = []
    extra_build_dependencies: dict[str, list[str | _BuildDependency]] = {}
    extra_build_variables: dict[str, dict[str, str]] = {}
    config_settings: dict[str, str | list[str]] = {}
    config_settings_package: dict[str, dict[str, str | list[str]]] = {}
    build_constraint_dependencies: list[str] = []
    no_binary: bool = False
    no_binary_package: list[str] = []
    no_build: bool = False
    no_build_package: list[str] = []
    dependency_metadata: list[dict[str, str | list[str]]] = []

    def __hash__(self) -> int:
        return hash(frozenset(self.table))

    def __repr__(self) -> str:
        return "BuildSettings()"  # a build variable may hold a secret

    @classmethod
    def of(cls, file: PinFile, listing: Listing | None = None) -> Self:
        """Read those of a pin file. The `listing` of a requirements file has more."""
        with file.refusing_malformed():
            table = uv_settings.find(file)
            if listing and listing.kind == "requirements":
                table = _as_for_pip(table, listing.options)
            if listing and listing.conda:
                names = [*table.get("no-build-isolation-package", []), *listing.unisolated]
                table = table | {"no-build-isolation-package": [n for n in names if n != ":all:"]}
                table |= {"no-build-isolation": True} if ":all:" in names else {}
            try:
                settings = cls.model_validate(table)
            except ValidationError as error:
                key = error.errors()[0]["loc"][0]
                raise file.error(f"uv's setting {key} is malformed. Correct it.") from None
            for dependencies in settings.extra_build_dependencies.values():
                _matched(dependencies)  # a malformed one is refused here
        return settings

    @property
    def table(self) -> dict[str, Any]:
        """As in a uv.toml."""
        return self.model_dump(by_alias=True, exclude_defaults=True)

    def sees_environment(self, package: str, has_wheel: bool) -> bool:
        """Whether it is built without isolation. One that has no name may be any that is listed."""
        is_built = not has_wheel or self.no_binary or _is_among(package, self.no_binary_package)
        is_listed = _is_among(package, self.no_build_isolation_package)
        return is_built and (self.no_build_isolation or is_listed)

    def matched_by(self, package: str) -> set[str]:
        """Name the packages that it is built with at the environment's own versions."""
        extra = self.extra_build_dependencies
        return {name for key in extra if _is_among(package, [key]) for name in _matched(extra[key])}

    def for_installing(self, requirements: dict[str, str]) -> dict[str, Any]:
        """Fit the table to an environment that holds these requirements, by name."""
        settings = self.model_copy(deep=True)
        # uv would look for a match only among what it installs at once, which is of one index.
        for dependencies in settings.extra_build_dependencies.values():
            for position, dependency in enumerate(dependencies):
                for name in _matched([dependency]) & requirements.keys():
                    dependencies[position] = requirements[name]
        # uv builds a package again when its variables change, but not when these do.
        if constraints := settings.build_constraint_dependencies:
            stamp = hashlib.sha256(repr(constraints).encode()).hexdigest()
            given = settings.extra_build_variables.items()
            variables = {str(canonicalize_name(name)): values for name, values in given}
            settings.extra_build_variables = {
                name: variables.get(name, {}) | {_STAMP_VARIABLE: stamp}
                for name in (*variables, *requirements)
            }
        return settings.table


def _as_for_pip(table: dict[str, Any], options: Sequence[str]) -> dict[str, Any]:
    """Lay [tool.uv.pip] and the file's own options over the rest, in the words of the rest."""
    for_pip = dict(table.get("pip", {}))
    lists = {key: for_pip.pop(key, []) for key in ("no-binary", "only-binary")}
    table = table | for_pip
    for key, usual in (("no-binary", "no-binary"), ("only-binary", "no-build")):
        flag = f"--{key}="
        names = [*lists[key], *(o.removeprefix(flag) for o in options if o.startswith(flag))]
        packages = [name for name in names if not name.startswith(":")]
        table[usual] = table.get(usual, False) or ":all:" in names
        table[f"{usual}-package"] = [*table.get(f"{usual}-package", []), *packages]
    return table


def _matched(dependencies: Sequence[str | _BuildDependency]) -> set[str]:
    return {
        canonicalize_name(Requirement(dependency.requirement).name)
        for dependency in dependencies
        if isinstance(dependency, _BuildDependency) and dependency.match_runtime
    }


def _is_among(package: str, names: Sequence[str]) -> bool:
    return any(package in (canonicalize_name(name), "") for name in names)
