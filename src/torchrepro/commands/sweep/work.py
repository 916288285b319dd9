"""`sweep`: measures what the evidence lacks, build by build, and records it as it goes."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from packaging.version import Version

from torchrepro.builds.resolver import Cell, Resolver
from torchrepro.catalogue.targets import Target, find_targets, in_areas
from torchrepro.commands.check.work import known_releases
from torchrepro.commands.context import Context
from torchrepro.commands.record.work import Recorder
from torchrepro.commands.sweep.answer import SweepAnswer
from torchrepro.commands.sweep.request import SweepRequest
from torchrepro.core.decisions.boundaries import sides
from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.errors import InputError
from torchrepro.core.formats.matrix import MatrixRequest
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted
from torchrepro.core.versions import covered, minor, python_order, release_of
from torchrepro.engine.cases import Case, make_cases
from torchrepro.engine.needs import may_run
from torchrepro.engine.runner import Engine
from torchrepro.engine.schedule import run_cases

_ATTEMPTS_FOR_A_RATE = 5


def carry_out(request: SweepRequest, context: Context) -> SweepAnswer:
    targets = in_areas(find_targets(request.targets, own=context.own_targets), request.area)
    if plain := [target.id for target in targets if target.header is None]:
        raise InputError(f"{plain[0]} has no [tool.torchrepro] header, so it has no evidence")
    if not (request.names_a_build or request.matrix or request.profile):
        request = request.replace(profile="releases")
    recorder = Recorder(request.evidence)
    engine, progress = context.engine, context.progress
    results = SweepAnswer(id=engine.id, recorded=recorder.describe())
    cells = [cell for cell in context.cells(request) if not cell.skipped]
    results.errors += [cell.problem for cell in cells if not cell.torch or not cell.spec]
    resolver = None if request.names_a_build else context.resolver(request)
    plan = _Wanted(engine, [cell for cell in cells if cell.torch and cell.spec], resolver)
    lacking = [c for t in targets for c in plan.lacking(t, recorder.evidence_of(t))]
    cases = list(filter(may_run, lacking))
    if left_out := len(lacking) - len(cases):
        progress.say(f"{counted(left_out, 'case')} cannot run here; `run` says why.")
    cases.sort(key=lambda case: _order(case.cell))  # neighbours share most of their packages
    builds = counted(len({case.cell.spec for case in cases}), "build")
    progress.say(f"The evidence lacks {counted(len(cases), 'case')} on {builds}.")

    def keep(case: Case, result: Result) -> None:
        results.results.append(result)
        # A failure of another kind must be settled in the header or the script first.
        if result.failures == result.matches and result.verdict != "inconclusive":
            recorder.add(case.target, result)
            recorder.write()
        progress.status(f"{len(results.results)} of {len(cases)} done: {case.name}")

    try:
        run_cases(engine, cases, keep)
    except KeyboardInterrupt:
        results.complete = False
    results.recorded = recorder.describe()
    context.add_resemblances(results.results)
    return results


def _order(cell: Cell) -> tuple[Version, Version]:
    return Version(cell.torch or "0"), python_order(cell.python)


class _Wanted:
    def __init__(self, engine: Engine, cells: Sequence[Cell], resolver: Resolver | None) -> None:
        """With a resolver, boundaries and older Pythons add builds to `cells`."""
        self._engine = engine
        self._cells = sorted(cells, key=_order)
        self._resolver = resolver
        self._added: dict[tuple[str, str], Cell] = {}
        self._releases = known_releases()

    def lacking(self, target: Target, evidence: Evidence) -> Iterator[Case]:
        wanted_anyway = list(self._wanted(target, evidence))
        for case in (*wanted_anyway, *self._outdated(target, evidence, wanted_anyway)):
            header, cell = target.header, case.cell
            assert header and cell.torch
            records = [
                record
                for record in evidence.records
                if record.code == target.metadata.code
                and (record.release, record.python) == _place(cell)
                and (record.backend, record.workaround) == (case.backend, case.workaround)
                and not (case.fresh and record.warm)
            ]
            made = sum(record.attempts for record in records)
            has_failed = case.stop_early and any(record.failures for record in records)
            if has_failed or any(record.missing_api for record in records):
                continue
            is_expected = not case.workaround and covered(header.affected, cell.torch, cell.python)
            wanted = case.attempts or self._engine.attempts_for(case, is_expected)
            if made < wanted:
                yield dataclasses.replace(case, attempts=wanted - made)

    def _wanted(self, target: Target, evidence: Evidence) -> Iterator[Case]:
        """Every build; both sides of each boundary, fresh; and a rate and the workaround."""
        header = target.header
        assert header

        def is_masked(cell: Cell) -> bool:
            return bool(header.why_masked(cell.torch, cell.python))

        def with_older(cells: Iterable[Cell]) -> Iterator[Cell]:
            """torch.compile, for one, refuses the newest Python that some releases have."""
            for cell in cells:
                yield cell
                if is_masked(cell) or evidence.has_gap_at(*_place(cell)):
                    older = self._on_older_python(cell)
                    yield from [older] if older and not is_masked(older) else []

        beside = list(with_older(self._beside_boundaries(target)))
        asked = list(with_older(self._cells))
        # The builds that it was asked for come last, and so are preferred.
        usable = (c for c in (*beside, *asked) if not (is_masked(c) or evidence.lacks(*_place(c))))
        failing = [c for c in usable if covered(header.affected, c.torch, c.python)][-1:]
        for case in make_cases([target], list(dict.fromkeys([*asked, *beside]))):
            if case.cell in failing:
                yield dataclasses.replace(case, attempts=_ATTEMPTS_FOR_A_RATE, stop_early=False)
                if header.has_workaround_flag:
                    yield dataclasses.replace(case, workaround=True)
            # One failure is also seen fresh, to show that the fork is not its cause.
            is_fresh = case.cell in beside or (case.cell in failing and header.warm)
            if is_fresh or case.cell not in failing:
                yield dataclasses.replace(case, fresh=is_fresh)

    def _outdated(self, target: Target, evidence: Evidence, planned: list[Case]) -> Iterator[Case]:
        """The further cases whose records are of the script's earlier code."""
        if self._resolver is None:
            return
        seen = {(_place(case.cell), case.backend, case.workaround) for case in planned}
        for old in evidence.of_other_code(target.metadata.code):
            which = (old.release, old.python), old.backend, old.workaround
            cell = self._cell_of(str(old.release), [old.python])
            if which not in seen and cell.spec:
                seen.add(which)
                for case in make_cases([target], [cell]):
                    if case.backend == old.backend:
                        yield dataclasses.replace(case, workaround=old.workaround)

    def _beside_boundaries(self, target: Target) -> Iterator[Cell]:
        assert target.header
        if self._resolver is None:
            return
        for torch, pythons in sides(target.header.affected, self._releases):
            yield self._cell_of(torch, pythons)

    def _on_older_python(self, cell: Cell) -> Cell | None:
        torch, newest = str(_release(cell)), python_order(minor(cell.python))
        older = [
            python for python in self._releases.get(torch, ()) if python_order(python) < newest
        ]
        return self._cell_of(torch, older) if older and self._resolver else None

    def _cell_of(self, torch: str, pythons: Sequence[str]) -> Cell:
        """One that is in the plan already, or else that of the newest of these Pythons."""
        assert self._resolver
        known = (c for c in self._cells if _release(c) == Version(torch))
        if cell := next((c for c in known if minor(c.python) in pythons), None):
            return cell
        usual = [python for python in pythons if not python.endswith("t")]
        python = self._resolver.newest_obtainable(usual or pythons)
        if (torch, python) not in self._added:
            like = self._cells[0]
            source = like.spec.source.name if like.spec else None
            request = MatrixRequest(python, torch, source, like.backends, crossed=False)
            (self._added[torch, python],) = self._resolver.cells([request])
        return self._added[torch, python]


def _release(cell: Cell) -> Version:
    return release_of(Version(cell.torch or "0"))


def _place(cell: Cell) -> tuple[Version, str]:
    return _release(cell), minor(cell.python)
