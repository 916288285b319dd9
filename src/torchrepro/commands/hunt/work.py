"""`hunt`: finds the calls that differ between two builds, or crash in one."""

import datetime
import random
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from torchrepro.builds.choosing import resolve_builds
from torchrepro.builds.requests import BuildRequest
from torchrepro.builds.resolver import cell_of
from torchrepro.catalogue.code import read_code
from torchrepro.catalogue.targets import Target
from torchrepro.commands.compare.jobs import ready
from torchrepro.commands.context import Context
from torchrepro.commands.hunt import findings
from torchrepro.commands.hunt.answer import HuntAnswer
from torchrepro.commands.hunt.causes import Cause
from torchrepro.commands.hunt.crew import Crew
from torchrepro.commands.hunt.functions import chosen
from torchrepro.commands.hunt.model import Hunt
from torchrepro.commands.hunt.proofs import Prover
from torchrepro.commands.hunt.reporting import Reporter
from torchrepro.commands.hunt.request import DEFAULT_BUDGET, HuntRequest
from torchrepro.commands.hunt.search import Search
from torchrepro.commands.sides import sides_of
from torchrepro.commands.stored import read_results
from torchrepro.core.errors import BuildError, InputError
from torchrepro.core.formats.settings import check_reasons
from torchrepro.core.usage.project import Usage
from torchrepro.engine.cases import Case, Copy
from torchrepro.engine.copies import places_to_write
from torchrepro.engine.pairs import SIDES
from torchrepro.engine.recording import recording

_REMEMBERED = datetime.timedelta(days=30)  # for which a finding that is not seen stays reported


def carry_out(request: HuntRequest, context: Context) -> HuntAnswer:
    check_reasons(context.project.settings.waivers)
    usage = read_code(request.code, context.project) if request.code else None
    seed = random.randrange(10**6) if request.seed is None else request.seed
    hunt = Hunt(seed=seed, reported=reported_by(request.since))
    cases, engine = _cases(request, context), context.engine
    answer = HuntAnswer(id=engine.id, hunt=hunt, notes=_gaps_in(usage))
    engine.expect_imports("torch._dynamo")
    set_hypothesis_home_dir(context.provider.cache.root / "hypothesis")
    with engine.budget.lifted(), recording(engine.provider.cache.root, None) as scratch:
        builds = {side: ready(context, case) for side, case in cases.items()}
        hunt.baseline, hunt.candidate = builds.get("baseline"), builds["candidate"]
        prover = Prover(engine, cases, builds, scratch.folder / "scripts")
        seconds, seeds = request.budget or DEFAULT_BUDGET, scratch.folder / "calls"
        search = Search(prover, seeds, seed, seconds, hunt.reported)
        lines: dict[str, list[str]] = {}
        try:
            with Crew(engine, cases, scratch.folder, seeds) as crew:
                lines = chosen(crew.functions(), request.function, usage)
                crew.carry_out(search, [*lines])
        except KeyboardInterrupt:
            answer.complete = False
        except BuildError as error:
            answer.errors.append(str(error))
        refused = ((name, why) for name, why in search.why_not_compiled.items() if why)
        answer.notes += [f"torch.compile with {name} was not tried: {why}" for name, why in refused]
        _count(hunt, search, [*lines], engine.options.jobs)
        unconfirmed = map(prover.draft, findings.unconfirmed_in(search, hunt.reported))
        reporter = Reporter(request, context, cases, answer)
        reporter.report(findings.proven_in(search.causes.values()), [*unconfirmed], lines, usage)
    _remember(hunt, [*search.causes.values()])
    return answer


def _remember(hunt: Hunt, causes: list[Cause]) -> None:
    old = [cause for cause in causes if not cause.marks.isdisjoint(hunt.reported)]
    hunt.seen_again = sorted({id for cause in old for id in cause.ids})
    marks = (mark for cause in causes if cause.proven or cause in old for mark in cause.marks)
    hunt.reported |= dict.fromkeys(sorted(marks), datetime.date.today())


def reported_by(since: Path | None) -> dict[str, datetime.date]:
    if since is None:
        return {}
    if not isinstance(earlier := read_results(since), HuntAnswer):
        raise InputError(f"--since: {since} is from {earlier.command}, and not from a hunt")
    oldest = datetime.date.today() - _REMEMBERED
    return {mark: day for mark, day in earlier.hunt.reported.items() if day >= oldest}


def _cases(request: HuntRequest, context: Context) -> dict[str, Case]:
    """Each gives a side's build, and how what runs in it is confined."""
    writable = places_to_write(request.writable)
    both = request.replace(from_=request.torch, to=request.torch) if request.torch else request
    sides: dict[str, BuildRequest] = dict(zip(SIDES, sides_of(both, context), strict=True))
    if request.torch:
        del sides["baseline"]
    resolver = context.resolver(request, request.from_, request.to, request.torch)
    specs = resolve_builds(resolver, [*sides.values()])
    target, copy = Target("hunt", Path("hunt.py")), Copy("", Path(), writable)
    return {
        side: Case(target, cell_of(spec), copy=copy, side=side)
        for side, spec in zip(sides, specs, strict=True)
    }


def _count(hunt: Hunt, search: Search, functions: list[str], jobs: int) -> None:
    hunt.calls, hunt.compiled = search.calls, search.compiled
    hunt.valid, hunt.functions = search.valid.total() + search.compiled, len(search.valid)
    hunt.seconds = round(search.spent["eager"] / jobs, 1)
    hunt.not_reached = search.not_reached
    hunt.not_tried = sorted(set(functions) - {*search.valid, *hunt.not_reached})
    placed = (id for cause in search.causes.values() for id in cause.ids)
    hunt.lone_crashes = sorted(search.lone_crashes.difference(placed))


def _gaps_in(usage: Usage | None) -> list[str]:
    if usage is None:
        return []
    notes = ["--code sees calls by their names, and not operators such as `/` and `@`."]
    notes += [f"{file} could not be read: {why}" for file, why in usage.unread.items()]
    if usage.frameworks:
        through = ", ".join(usage.frameworks)
        notes.append(f"The calls that {through} makes were not read. Add its folder to --code.")
    return notes
