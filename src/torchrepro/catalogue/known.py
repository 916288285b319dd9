"""The known failures that a user's own failure is compared with."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from torchrepro.catalogue.targets import Own, find_targets
from torchrepro.core.errors import InputError
from torchrepro.core.failures.resemblance import Known, resemblances
from torchrepro.core.failures.traces import trace_of
from torchrepro.core.results.model import Resemblance, Result
from torchrepro.core.usage.notebooks import script_cell
from torchrepro.core.usage.project import Usage
from torchrepro.files import read_source


def known_failures(own: Own = tuple) -> list[Known]:
    repros = find_targets((), own=own)
    return [Known(r.id, r.header, r.evidence.traces) for r in repros if r.header]


def resembling(result: Result, known: Sequence[Known]) -> list[Resemblance]:
    return resemblances(
        [trace_of(failure) for failure in result.distinct_failures],
        known,
        torch=result.build.torch,
        python=result.build.python,
        uses=_uses_of(result.script) if result.script else None,
    )


def add_resemblances(results: Sequence[Result], own_targets: Own) -> None:
    """Say of each failure of the user's own targets which known ones it looks like."""
    own = [r for r in results if r.failures and (r.script or r.area is None)]
    known = known_failures(own_targets) if own else []
    by_kind: dict[object, list[Resemblance]] = {}  # a thousand tests may fail alike
    for result in own:
        kind = (result.script, result.build.label, *(f.signature for f in result.distinct_failures))
        if kind not in by_kind:
            by_kind[kind] = resembling(result, [one for one in known if one.id != result.repro])
        result.resembles = by_kind[kind]


def _uses_of(script: str) -> Callable[[Sequence[str]], bool] | None:
    with contextlib.suppress(InputError, SyntaxError, ValueError, RecursionError):
        usage = Usage()
        usage.add(script, "", [script_cell(read_source(Path(script)))])
        return lambda triggers: bool(usage.places_of(triggers))
    return None
