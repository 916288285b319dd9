"""What micromamba, conda and pixi are each asked: to list, to solve, and to install a list."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from torchrepro.builds.conda.packages import SUBDIR, CondaPackage
from torchrepro.builds.conda.programs import Programs, find_program
from torchrepro.builds.conda.recipe import Recipe
from torchrepro.builds.conda.specs import Spec
from torchrepro.core.errors import BuildError
from torchrepro.core.formats.yaml import parse_yaml


@dataclass
class Conda:
    """conda or micromamba, with the user's configuration, and the packages kept in `store`."""

    path: str
    programs: Programs
    store: Path

    def search(self, channel: str, name: str) -> list[dict[str, Any]]:
        """Give the channel's records of a package."""
        answer = self._ask("search", "--override-channels", "--channel", channel, name)
        return list(_records_in(answer))

    def solve(self, recipe: Recipe) -> list[CondaPackage]:
        channels = [f"--channel={channel}" for channel in recipe.channels]
        channels += [] if recipe.adds_configured_channels else ["--override-channels"]
        flags = ["--yes", "--dry-run", "--prefix", str(self.store / "never-made")]
        flags += ["--strict-channel-priority"] if recipe.is_strict else []
        # pixi solves for what the manifest says, and not for the machine.
        cuda = {"CONDA_OVERRIDE_CUDA": recipe.cuda or ""} if recipe.is_pixi else {}
        answer = self._ask("create", *channels, *flags, *map(str, recipe.specs), **cuda)
        records = {record["url"]: record for record in _records_in(answer)}
        return [
            replace(CondaPackage.at(url, record), solved_with=tuple(channels))
            for url, record in records.items()
        ]

    def create(self, folder: Path, packages: Sequence[CondaPackage]) -> Path:
        """Install exactly these below `folder`, and give the environment's prefix."""
        flags = ["--yes", "--prefix", str(folder / "env")]
        # As for wheels, what is imported gets compiled then. conda has no such flag.
        flags += ["--no-pyc"] if self.path.endswith("mamba") else []
        lines = ["@EXPLICIT", *(f"{p.url}#{p.digest}" if p.digest else p.url for p in packages)]
        # micromamba masks the logins in its solution, so it must find those packages again.
        if masked := next((package for package in packages if "*****" in package.url), None):
            flags += ["--no-deps", *masked.solved_with]
            lines = [str(Spec(p.name, p.version, p.build)) for p in packages]
        with tempfile.NamedTemporaryFile("w", prefix="torchrepro-", suffix=".txt") as listed:
            listed.write("\n".join([*lines, ""]))
            listed.flush()
            settings = self._settings("packages")
            self.programs.run(
                self.path, "create", *flags, "--file", listed.name, variables=settings
            )
        return folder / "env"

    def _ask(self, *arguments: str, **variables: str) -> object:
        # conda gives the addresses only of packages that it lacks, so it asks from an empty store.
        settings = self._settings("listings") | variables
        return _decoded(self.programs.run(self.path, *arguments, "--json", variables=settings))

    def _settings(self, store: str) -> dict[str, str]:
        return {"CONDA_PKGS_DIRS": str(self.store / store), "CONDA_REGISTER_ENVS": "false"}


@dataclass
class Pixi:
    """pixi, in workspaces that are written for it. The user's own is never touched."""

    path: str
    programs: Programs
    store: Path

    def search(self, channel: str, name: str) -> list[dict[str, Any]]:
        """Give the channel's records of a package."""
        answer = self._run("search", "--json", "--channel", channel, "--platform", SUBDIR, name)
        return list(_records_in(_decoded(answer)))

    def solve(self, recipe: Recipe) -> list[CondaPackage]:
        named = [*recipe.channels, *(spec.channel for spec in recipe.specs if spec.channel)]
        if "defaults" in named:
            raise BuildError("pixi does not know the channel `defaults`; put conda on PATH")
        tables: dict[str, Any] = {"dependencies": _dependencies(recipe.specs)}
        tables |= {"system-requirements": {"cuda": recipe.cuda}} if recipe.cuda else {}
        priority = "disabled" if recipe.is_pixi and not recipe.is_strict else "strict"
        settings = {"channels": list(dict.fromkeys(named)) or ["conda-forge"]}
        with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
            manifest = _workspace(Path(name), {**settings, "channel-priority": priority}, tables)
            self._run("lock", "--manifest-path", manifest)
            lock = parse_yaml(Path(name, "pixi.lock").read_text(), "the lock that pixi wrote")
        return [CondaPackage.at(p["conda"], {"depends": (), **p}) for p in lock["packages"]]

    def create(self, folder: Path, packages: Sequence[CondaPackage]) -> Path:
        """Install exactly these below `folder`, and give the environment's prefix."""
        listed = [{"conda": package.url} for package in packages]
        lock = {
            "version": 6,
            "environments": {"default": {"channels": [], "packages": {SUBDIR: listed}}},
            "packages": [
                {"conda": p.url, "subdir": "noarch" if "/noarch/" in p.url else SUBDIR}
                | ({"sha256" if len(p.digest) == 64 else "md5": p.digest} if p.digest else {})
                for p in packages
            ],
        }
        manifest = _workspace(folder, {"channels": []}, {})
        (folder / "pixi.lock").write_text(json.dumps(lock))
        try:
            self._run("install", "--frozen", "--manifest-path", manifest)
        finally:
            (folder / "pixi.lock").unlink()  # an address may hold a token
        return folder / ".pixi/envs/default"

    def _run(self, *arguments: str | Path) -> str:
        settings = {"PIXI_CACHE_DIR": str(self.store / "pixi"), "PIXI_NO_PROGRESS": "true"}
        return self.programs.run(self.path, *arguments, variables=settings)


@dataclass
class Tools:
    """Any of the three can do all. pixi is preferred for its own files."""

    programs: Programs
    store: Path

    def find(self, *, prefer_pixi: bool = False) -> Conda | Pixi:
        name, path = find_program(prefer_pixi=prefer_pixi)
        return (Pixi if name == "pixi" else Conda)(path, self.programs, self.store)


def _workspace(folder: Path, settings: dict[str, Any], tables: dict[str, Any]) -> Path:
    workspace = {"name": "torchrepro", "platforms": [SUBDIR], **settings}
    (folder / ".pixi").mkdir(parents=True)
    (folder / ".pixi/config.toml").write_text("detached-environments = false\n")
    (folder / "pixi.toml").write_text(tomli_w.dumps({"workspace": workspace, **tables}))
    return folder / "pixi.toml"


def _dependencies(specs: Sequence[Spec]) -> dict[str, dict[str, str]]:
    """A manifest names each package once."""
    tables: dict[str, dict[str, str]] = {}
    for spec in specs:
        table = tables.setdefault(spec.name, {"version": spec.version})
        if table["version"] != spec.version:
            table["version"] = f"({table['version']}),({spec.version})"
        table |= {"build": spec.build} if spec.build != "*" else {}
        table |= {"channel": spec.channel} if spec.channel else {}
    return tables


def _decoded(answer: str) -> object:
    try:
        return json.loads(answer)
    except ValueError:
        raise BuildError("micromamba, conda or pixi gave no JSON; update it") from None


def _records_in(answer: object) -> Iterator[dict[str, Any]]:
    """Each program wraps its list of packages in another way."""
    if isinstance(answer, dict) and answer.keys() >= {"url", "name", "version"}:
        yield answer
    elif isinstance(answer, dict | list):
        for part in answer.values() if isinstance(answer, dict) else answer:
            yield from _records_in(part)
