"""All that a search has learnt, saved so that it can go on after an interruption."""

import contextlib
import hashlib
import shlex
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torchrepro.cases import Case
from torchrepro.core import verdict
from torchrepro.core.model import Attempt, Result
from torchrepro.core.signatures import lacks_api, same_failure
from torchrepro.engine import Engine, Options
from torchrepro.envs.history import History
from torchrepro.files import write_text


class Trial(BaseModel):
    result: Result
    untested: str | None = None


class _Saved(BaseModel):
    trials: dict[str, Trial]
    failure: Attempt | None


class Journal:
    def __init__(self, engine: Engine, case: Case, history: History) -> None:
        self.trials: dict[str, Trial] = {}  # by version, in the order tried
        self.failure: Attempt | None = None  # the bad end's
        self._engine = engine
        self._header = case.target.header
        name = _key(case, engine.options, history)
        self._path = engine.provider.cache.root / "bisections" / f"{name}.json"

    def resume(self) -> None:
        with contextlib.suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(self._path.read_bytes())
            self.trials, self.failure = saved.trials, saved.failure
            self._engine.provider.progress.say(
                f"Resuming with {len(self.trials)} build(s) tried; --restart starts over."
            )

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def record(self, version: str, result: Result) -> Trial:
        """Adds the result's attempts to those that the build already has."""
        self._judge(result)
        confidence = self._engine.options.confidence
        if result.attempts and self._engine.is_stopping:  # the search can go on from here later
            result.stopped = None
        result.unconfirmed = False  # the bad end has confirmed it
        earlier = self.trials.get(version)
        if earlier:
            result = verdict.extend(earlier.result, result, confidence)
        else:
            result = verdict.judge(result, confidence)
        fails = result.matches and result.verdict != "inconclusive"
        trial = Trial(result=result, untested=None if fails else _problem(result))
        self.trials[version] = trial
        # A failed download may work next time, so it is not saved.
        lasting = {v: t for v, t in self.trials.items() if t.result.status != "error"}
        write_text(self._path, _Saved(trials=lasting, failure=self.failure).model_dump_json())
        return trial

    def _judge(self, result: Result) -> None:
        """Without a header, the failure to look for is the bad end's."""
        failures = result.distinct_failures
        self.failure = self.failure or next((f for f in failures if f.matched), None)
        if self.failure and not (self._header and self._header.signatures):
            alike = {f.signature for f in failures if same_failure(f, self.failure)}
            for attempt in result.attempts:
                attempt.matched = attempt.failed and attempt.signature in alike


def _key(case: Case, options: Options, history: History) -> str:
    """Changes with anything that could change what an attempt does."""
    target = case.target
    named = [target.path] if target.path else map(Path, shlex.split(target.command or ""))
    scripts = [path.read_bytes() for path in named if path.suffix == ".py" and path.is_file()]
    wheels = [spec and (spec.wheel, spec.source.name) for spec in history.specs]
    what = (target.words, scripts, case.backend, case.arguments, case.workaround, Path.cwd())
    how: tuple[object, ...] = (
        options.timeout,
        options.fresh,
        options.trace,
        case.spec and case.spec.requirements,
    )
    how += (case.spec.installed,) if case.spec and case.spec.installed else ()
    return hashlib.sha256(repr((what, how, wheels, history.python)).encode()).hexdigest()[:16]


def _problem(result: Result) -> str | None:
    """Why a build can be called neither good nor bad."""
    if result.status in ("error", "skipped") or result.verdict == "inconclusive":
        return result.summary
    other = next((failure for failure in result.distinct_failures if not failure.matched), None)
    if other is None:
        return None
    return f"{'lacks the API' if lacks_api(other) else 'fails in another way'}: {other.title}"
