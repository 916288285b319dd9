"""A difference stands once its script has passed on the baseline and failed on the candidate."""

import itertools
import os
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from torchrepro.catalogue.known import wrong_result_in
from torchrepro.commands.compare.publishing import bisect_command, publish, script_name
from torchrepro.commands.compare.scripts import Script
from torchrepro.commands.context import Context
from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import hide
from torchrepro.core.results.differences import Difference
from torchrepro.core.results.model import Build, Result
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
    def __init__(
        self, context: Context, job: Job, baseline: Build, drafts: Path, out: Path
    ) -> None:
        self._context, self._job, self._baseline = context, job, baseline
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
        path = folder / script_name(difference)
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
                    check_ran(path, side, result)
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
        places = publish(draft, self._out)
        script = difference.script = places.pop(".py")
        difference.data = next(iter(places.values()), None)
        needs_packages = bool(places.keys() & {".zip", ".pt"})
        difference.bisect = bisect_command(script, self._job.cases, with_packages=needs_packages)
        if failed and difference.kind in ("raises", "crashes"):
            difference.known = self._context.strongly_resembled(failed)
        elif failed and difference.kind == "values":
            both, own = (self._baseline, failed.build), self._context.own_targets
            known = (wrong_result_in(script, *builds, own) for builds in (both, both[::-1]))
            difference.known = next(filter(None, known), None)


def check_ran(script: Path, side: str, result: Result) -> None:
    """A script that did not run refutes nothing."""
    if result.status in ("error", "skipped"):
        raise BuildError(f"{script.name} did not run on the {side}: {result.summary}")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
