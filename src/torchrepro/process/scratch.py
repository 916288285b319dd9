"""The folder of one attempt: what goes into it before, and what is taken from it after."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from torchrepro.core.text import format_size
from torchrepro.process.calls import is_within
from torchrepro.process.changes import Changes, How
from torchrepro.process.launch import Launch

ARTIFACT_LIMIT = 1_000_000_000  # bytes, for all the files that one attempt hands back


class Scratch:
    def __init__(self, launch: Launch, inside: Path | None) -> None:
        # A socket's path, which may lie in here, can only be 107 bytes long.
        made = tempfile.mkdtemp(prefix="" if inside else "torchrepro-", dir=inside)
        self.folder = Path(made).resolve()
        self._launch = launch
        self._work = self.folder / "work"
        self._artifacts = self.folder / "artifacts"
        self.cwd = launch.cwd or str(self._work)
        self.argv = list(launch.argv)
        self.variables = {"TORCHREPRO_ATTEMPT": str(self.folder)}

    def fill(self) -> None:
        launch = self._launch
        self._work.mkdir()
        if launch.cwd is None:
            self.variables |= {"TMPDIR": self.cwd, "PWD": self.cwd}
        if launch.selection:
            (self.folder / "selection").write_text(json.dumps(launch.selection))
        if launch.source is not None:
            script = self._work / f"{Path(launch.argv[1]).stem}.py"
            script.write_text(launch.source, encoding="utf-8", errors="backslashreplace")
            self.argv[1] = str(script)
        if launch.artifacts:
            self._artifacts.mkdir()
            self.variables["TORCHREPRO_ARTIFACTS"] = str(self._artifacts)

    def request(self) -> dict[str, object]:
        """What a fork of a warm process needs in order to become this attempt."""
        return {
            "folder": str(self.folder),
            "cwd": self.cwd,
            "env": self.variables,
            "argv": self.argv,
            "finalize": self._launch.finalize,
        }

    def describe(self, changes: Changes) -> dict[str, How]:
        """The changes that matter. Those in the working folder of a scratch run are relative."""
        described = {}
        for path, how in changes.by_path.items():
            if is_within(path, str(self._work)):
                described[os.path.relpath(path, self._work)] = how
            elif not is_within(path, str(self.folder)) and (how != "made" or os.path.lexists(path)):
                described[path] = how
        return described

    def finish(self, seen: dict[str, Any]) -> dict[str, Any]:
        """Hand over the artifacts, and make the answer for the harness."""
        refusal = self.folder / "not-started"
        if refusal.exists():
            return {"error": refusal.read_text()}
        if self._launch.artifacts and (problem := self._hand_over(self._launch.artifacts)):
            seen["unwatched"] = problem
        if self._launch.source is None:
            return seen
        ran, named = (json.dumps(argv[1])[1:-1] for argv in (self.argv, self._launch.argv))
        return dict(json.loads(json.dumps(seen).replace(ran, named)))

    def _hand_over(self, destination: str) -> str | None:
        files = [one for one in self._artifacts.glob("*") if one.is_file() and not one.is_symlink()]
        if sum(file.stat().st_size for file in files) > ARTIFACT_LIMIT:
            return f"it left more than the limit of {format_size(ARTIFACT_LIMIT)} for torchrepro"
        for file in files:
            shutil.move(file, Path(destination, file.name))
        return None
