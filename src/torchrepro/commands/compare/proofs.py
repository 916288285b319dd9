"""A difference stands once its script has passed on the baseline and failed on the candidate."""

import filecmp
import itertools
import os
import re
import shutil
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from torchrepro.catalogue.targets import stored_path
from torchrepro.commands.compare.scripts import Script
from torchrepro.commands.context import Context
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy import shell
from torchrepro.core.privacy.secrets import hide
from torchrepro.core.results.differences import Difference
from torchrepro.core.results.model import Result
from torchrepro.core.versions import parse_version
from torchrepro.engine.cases import Observing
from torchrepro.engine.observing import Job
from torchrepro.engine.pairs import SIDES

_WIDTH = 96


@dataclass
class Claim:
    """A difference, with the scripts that may show it, the best first."""

    difference: Difference
    scripts: list[Script]


class Prover:
    def __init__(self, context: Context, job: Job, drafts: Path, out: Path) -> None:
        self._context, self._job = context, job
        self._drafts, self._out = drafts, out
        self._numbers = itertools.count()

    def proven(self, claims: Sequence[Claim]) -> list[Claim]:
        """Give those that a script shows, and put that script where the user finds it."""
        proven, waiting = [], list(claims)
        for choice in itertools.count():
            if not (waiting := [claim for claim in waiting if claim.scripts[choice:]]):
                break
            drafts = [self._draft(claim.difference, claim.scripts[choice]) for claim in waiting]
            needed = [claim.scripts[choice].confirmations for claim in waiting]
            failed = self._confirm(dict(zip(drafts, needed, strict=True)))
            for claim, draft in list(zip(waiting, drafts, strict=True)):
                if draft in failed:
                    self._publish(claim.difference, draft, failed[draft])
                    proven.append(claim)
                    waiting.remove(claim)
        return proven

    def _draft(self, difference: Difference, script: Script) -> Path:
        folder = self._drafts / str(next(self._numbers))
        folder.mkdir(parents=True)
        function, _, aspect = difference.id.rpartition(":")
        short = re.sub(r"\W+", "_", function.rpartition(".")[2], flags=re.ASCII).strip("_")
        path = folder / f"{short[:60]}_{aspect}.py"
        before, after = (self._job.cases[side].cell.torch or f"the {side}" for side in SIDES)
        about = (
            f"{difference.function}, at {', '.join(difference.where[:2]) or 'no line of yours'}."
        )
        parts = (about, f"{difference.summary}.", f"This passes on {before} and fails on {after}.")
        docstring = textwrap.fill(" ".join(parts), _WIDTH).replace("\\", "\\\\").replace('"', "'")
        text = "\n".join([f'"""{docstring}\n"""\n', *script.lines, ""])
        secrets = self._context.engine.logbook.secrets
        path.write_text(hide(text, secrets), encoding="utf-8", errors="backslashreplace")
        for part in script.data:
            with open(path.with_suffix(script.suffix), "ab", opener=_private) as data:
                data.write(part if isinstance(part, bytes) else part.read_bytes())
        return path

    def _confirm(self, needed: dict[Path, int]) -> dict[Path, Result | None]:
        """Give the scripts that did as they say each time, with how they failed."""
        holding: dict[Path, Result | None] = dict.fromkeys(needed)
        for turn in range(max(needed.values())):
            for side in reversed(SIDES):
                due = [path for path in holding if needed[path] > turn]
                for path, result in zip(due, self._run_all(due, side), strict=True):
                    if result.status in ("error", "skipped"):  # which refutes nothing
                        raise BuildError(f"{path.name} did not run on the {side}: {result.summary}")
                    if not (result.status == "clean" if side == "baseline" else result.failures):
                        del holding[path]
                    elif side == "candidate":
                        holding[path] = result
        return holding

    def _run_all(self, scripts: Sequence[Path], side: str) -> list[Result]:
        engine, case = self._context.engine, self._job.cases[side]

        def run(script: Path, own_side: str) -> Result:
            engine.progress.status(f"{self._job.name}: trying {script.name} on the {side}")
            observing = Observing((), self._job.patience)
            return engine.run_case(case.with_script(script, side=own_side, observing=observing))

        # Those of one call may run side by side, unless they measure. A whole job runs alone.
        shared = self._job.own_side(side)
        is_light = [
            not (s.with_suffix(".zip").exists() or s.stem.endswith("slower")) for s in scripts
        ]
        with ThreadPoolExecutor(engine.options.jobs) as pool:
            try:
                light = [s for s, is_so in zip(scripts, is_light, strict=True) if is_so]
                done = dict(zip(light, pool.map(run, light, itertools.repeat(shared)), strict=True))
            except KeyboardInterrupt:
                engine.stop()
                raise
        return [done.get(script) or run(script, self._job.own_side(side)) for script in scripts]

    def _publish(self, difference: Difference, draft: Path, failed: Result | None) -> None:
        files = sorted(draft.parent.glob(f"{draft.stem}.*"))
        stem = _free_stem(self._out, draft.stem, files)
        self._out.mkdir(parents=True, exist_ok=True)
        for file in files:
            if not (place := self._out / f"{stem}{file.suffix}").exists():
                shutil.move(file, place)
            if file == draft:
                difference.script = stored_path(place)
            else:
                difference.data = stored_path(place)
        difference.bisect = self._bisect(self._out / f"{stem}.py", is_job=difference.data or "")
        if failed and difference.kind in ("raises", "crashes"):
            self._context.add_resemblances([failed])
            strong = (one.repro for one in failed.resembles if one.strength == "strong")
            difference.known = next(strong, None)

    def _bisect(self, script: Path, is_job: str) -> str:
        before, after = (self._job.cases[side].spec for side in SIDES)
        good, bad = (parse_version((spec and spec.torch) or "") for spec in (before, after))
        if not (after and good and bad) or good.public == bad.public:
            return ""
        words = ["torchrepro", "bisect", stored_path(script), "--good", good.public]
        words += ["--bad", bad.public, "--python", after.python]
        words += [] if after.source.is_default else ["--source", after.source.name]
        if is_job.endswith((".zip", ".pt")):  # it needs the job's own packages
            words += ["--project", after.own_file] if after.own_file else []
            words += [word for one in after.requirements for word in ("--with", one)]
        return shell.join(words, os.environ)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _free_stem(folder: Path, stem: str, files: Sequence[Path]) -> str:
    """No file is replaced. One that has the same bytes already will do."""
    for name in itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2))):
        places = [folder / f"{name}{file.suffix}" for file in files]
        if all(
            not os.path.lexists(place)
            or (place.is_file() and filecmp.cmp(file, place, shallow=False))
            for file, place in zip(files, places, strict=True)
        ):
            break
    return name
