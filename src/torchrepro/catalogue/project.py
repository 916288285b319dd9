"""The user's project: its settings, its own targets and its waivers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchrepro.catalogue.targets import Target, catalogue_ids, find_targets, suite_target
from torchrepro.core.errors import InputError, suggest
from torchrepro.core.formats.settings import Settings, check_reasons
from torchrepro.core.results.differences import is_about_a_difference


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    def targets(self) -> list[Target]:
        """Load the scripts, commands and suites that the settings name."""
        scripts = [str(path) for pattern in self.settings.scripts for path in self._find(pattern)]
        suites = [suite_target(arguments, self.folder) for arguments in self.settings.pytest]
        if not (scripts or self.settings.commands):
            return suites
        return [*find_targets(scripts, self.settings.commands), *suites]

    def code(self) -> list[Path]:
        patterns = getattr(self.settings, "code", ())  # the key comes from the option
        return [path for pattern in patterns for path in self._find(pattern, "code")]

    def _find(self, pattern: str, key: str = "scripts") -> list[Path]:
        """Expand a path or glob, which counts from the folder of the pyproject.toml."""
        path = self.folder / pattern.replace("\\", "/")
        problem = f"{self.folder / 'pyproject.toml'}: `{key}` has {pattern!r}"
        if path.exists():
            return [path]
        if any("**" in part and part != "**" for part in path.parts):
            raise InputError(f"{problem}; ** must be a whole part of the path, as in smoke/**/*.py")
        root = Path(path.anchor)
        if found := sorted(root.glob(str(path.relative_to(root)))):
            return found
        raise InputError(f"{problem}; no such file")

    def waiver_warnings(self, others: Sequence[Target] = ()) -> Iterator[str]:
        """Say which waivers match nothing, or may come to match another command.

        `others` are the targets that the command line names.
        """
        check_reasons(self.settings.waivers)
        targets = [*self.targets(), *others] if self.settings.waivers else []
        known = [*catalogue_ids(), *(id for target in targets for id in target.ids)]
        for waiver in self.settings.waivers:
            moved = {t.id: t for t in targets if t.former_id and waiver.names(t.former_id)}
            for target in moved.values():
                yield (
                    f"The waiver for {waiver.repro} goes by the order of the commands. Rename it"
                    f" to {target.id}, which stays with: {target.command}"
                )
            if is_about_a_difference(waiver.repro):
                continue  # only a run finds those
            may_be_test = ".py" in waiver.repro or "*" in waiver.repro
            if may_be_test and any(target.suite is not None for target in targets):
                continue  # only a run lists the tests
            if not any(map(waiver.names, known)):
                hint = suggest(waiver.repro, known)
                yield f"No target is named {waiver.repro}, which a waiver is for.{hint}"
