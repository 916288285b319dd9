"""A suspect is a finding once it is shrunk, and its script has failed in a fresh interpreter."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from torchrepro.commands.compare.proofs import check_ran
from torchrepro.commands.compare.publishing import script_name
from torchrepro.commands.hunt.causes import Proven, Suspect
from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.references import add_reference
from torchrepro.commands.hunt.scripts import finding_of, script_of
from torchrepro.commands.hunt.shrinking import shrunk
from torchrepro.commands.hunt.symptoms import ALONE, EAGER, HANG, Bench
from torchrepro.commands.hunt.undefined import is_defined
from torchrepro.core.results.model import Attempt, Build, Result
from torchrepro.engine.cases import Case, Copy, Observing
from torchrepro.engine.runner import Engine
from torchrepro.inside.hunt.calls import Call

_SHRINKING = {"": 8, "aot_eager": 15, "inductor": 40}  # seconds, by backend
_PATIENCE = {"": 15, "aot_eager": 60, "inductor": 300}


class Prover:
    """`cases` give each side's build and confinement. Scripts wait in `drafts`."""

    def __init__(
        self, engine: Engine, cases: Mapping[str, Case], builds: Mapping[str, Build], drafts: Path
    ) -> None:
        self._engine, self._cases, self._drafts = engine, cases, drafts
        self._numbers = itertools.count()
        self._builds = f"This fails on {builds['candidate'].torch}"
        self._builds += (
            f", and passes on {builds['baseline'].torch}." if "baseline" in builds else "."
        )

    def prove(self, suspect: Suspect, bench: Bench) -> Proven | None:
        """A crash that depends on the state of memory may be shrunk until only a fork has it."""
        smallest = _smallest(suspect, bench)
        proven = self._confirm(smallest, bench)
        if proven or smallest.call == suspect.call:
            return proven
        symptom = bench.with_outputs(suspect.call, suspect.symptom)
        return self._confirm(Suspect(suspect.call, symptom, suspect.backend), bench)

    def _confirm(self, suspect: Suspect, bench: Bench) -> Proven | None:
        finding = self.draft(suspect)
        script = Path(finding.script or "")
        failed = self._run(script, "candidate", suspect)
        if not any(_shows(failure, suspect) for failure in failed.distinct_failures):
            return None
        if "baseline" in self._cases and self._run(script, "baseline", suspect).status != "clean":
            return None
        if finding.id.endswith(":crashes"):
            finding.summary = f"It ends in: {failed.distinct_failures[0].title}"
        add_reference(finding, suspect, bench)
        return Proven(suspect, finding, failed, script.parent)

    def draft(self, suspect: Suspect) -> Finding:
        finding = finding_of(suspect)
        script = self._drafts / str(next(self._numbers)) / script_name(finding)
        script.parent.mkdir(parents=True)
        script.write_text(script_of(suspect, finding, self._builds), encoding="utf-8")
        finding.script = str(script)
        return finding

    def _run(self, script: Path, side: str, suspect: Suspect) -> Result:
        case, patience = self._cases[side], _PATIENCE[suspect.backend]
        assert case.copy
        copy = Copy(script.read_text(encoding="utf-8"), script.parent, case.copy.writable)
        observing = Observing((), patience)
        result = self._engine.run_case(case.with_script(script, copy=copy, observing=observing))
        check_ran(script, side, result)
        return result


def _smallest(suspect: Suspect, bench: Bench) -> Suspect:
    """A call that does not crash may still damage the heap, and so each such try is alone."""
    backend, worker = suspect.backend, ALONE if suspect.symptom.kind == "crashes" else EAGER

    def goes_wrong(call: Call) -> bool:
        symptom = suspect.recurs_in(call, bench, worker)
        return symptom is not None and is_defined(call, symptom, backend, bench)

    call = shrunk(suspect.call, goes_wrong, _SHRINKING[backend])
    symptom = suspect.recurs_in(call, bench)
    if symptom is None:
        call, symptom = suspect.call, suspect.symptom
    return Suspect(call, bench.with_outputs(call, symptom), backend)


def _shows(failure: Attempt, suspect: Suspect) -> bool:
    symptom = suspect.symptom
    if symptom.kind == "crashes":
        return failure.outcome == ("hang" if symptom.what == HANG else "crash")
    raised = "AssertionError: it is" if symptom.change else symptom.what.partition(":")[0]
    return failure.outcome == "exception" and failure.message.startswith(raised)
