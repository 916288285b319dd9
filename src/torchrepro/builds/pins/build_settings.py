"""How a project tells uv to build the packages that have no wheel."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, ValidationError

if TYPE_CHECKING:
    from torchrepro.builds.pins.file import PinFile

_STAMP_VARIABLE = "TORCHREPRO_BUILD_CONSTRAINTS"


class _Table(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)


class _BuildDependency(_Table):
    requirement: str
    match_runtime: bool = False


class _Settings(_Table):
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


@dataclass(frozen=True)
class BuildSettings:
    """Kept as JSON, which can be hashed and compared. A build variable may hold a secret."""

    text: str = field(default="{}", repr=False)

    @classmethod
    def of(cls, file: "PinFile", pip_options: Sequence[str] | None = None) -> Self:
        """Read those of a pin file. Only a requirements file has `pip_options`."""
        from torchrepro.builds.pins import refusing_malformed, uv_settings  # most runs read none

        with refusing_malformed(file):
            table = uv_settings.find(file)
            if pip_options is not None:
                table = _as_for_pip(table, pip_options)
            try:
                settings = _Settings.model_validate(table)
            except ValidationError as error:
                key = error.errors()[0]["loc"][0]
                raise file.error(f"uv's setting {key} is malformed. Correct it.") from None
            for dependencies in settings.extra_build_dependencies.values():
                _matched(dependencies)  # a malformed one is refused here
        return cls(settings.model_dump_json(by_alias=True, exclude_defaults=True))

    @classmethod
    def in_folder(cls, folder: Path, python: str) -> Self:
        """Read those of a local project."""
        from torchrepro.builds.pins.file import PinFile, read_bytes

        return cls.of(PinFile(folder / "pyproject.toml", python, read_bytes))

    @property
    def table(self) -> dict[str, Any]:
        """As in a uv.toml."""
        return dict(json.loads(self.text))

    def sees_environment(self, package: str, has_wheel: bool) -> bool:
        """Whether it is built without isolation. One that has no name may be any that is listed."""
        settings = _Settings.model_validate_json(self.text)
        listed = settings.no_build_isolation_package
        refuses_wheel = settings.no_binary or _is_among(package, settings.no_binary_package)
        is_built = refuses_wheel or not has_wheel
        return is_built and (settings.no_build_isolation or _is_among(package, listed))

    def matched_by(self, package: str) -> set[str]:
        """Name the packages that it is built with at the environment's own versions."""
        extra = _Settings.model_validate_json(self.text).extra_build_dependencies
        return {name for key in extra if _is_among(package, [key]) for name in _matched(extra[key])}

    def for_installing(self, requirements: dict[str, str]) -> dict[str, Any]:
        """Fit the table to an environment that holds these requirements, by name."""
        settings = _Settings.model_validate_json(self.text)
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
        return settings.model_dump(by_alias=True, exclude_defaults=True)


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
