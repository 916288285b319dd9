"""`triage`: from a failing script to a small one, what is known of it, and a report."""

import dataclasses
from pathlib import Path

from torchrepro.catalogue.known import known_failures, resembling
from torchrepro.catalogue.targets import Target, display_path
from torchrepro.commands.reduce import MIN_RATE, case_of, metadata_of, script_to_reduce, see_it_fail
from torchrepro.commands.reduce.confining import as_copy, confined
from torchrepro.commands.reduce.reduction import Reduction
from torchrepro.commands.requests import TriageRequest
from torchrepro.commands.session import engine_for, resolver_for
from torchrepro.commands.triage.releases import Releases
from torchrepro.core.decisions.verdict import judge
from torchrepro.core.errors import InputError
from torchrepro.core.formats.header import ScriptMetadata
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Result, Results, Triage
from torchrepro.core.text import storable
from torchrepro.core.versions import parse_version
from torchrepro.engine.cases import Case
from torchrepro.engine.oracle import Oracle, Question
from torchrepro.engine.runner import Engine
from torchrepro.files import read_text, write_text
from torchrepro.process.stacks import INSIDE
from torchrepro.report import upstream
from torchrepro.report.catalogue import affected_text

_ATTEMPTS_FOR_A_RATE = 10
_SECONDS_FOR_A_RATE = 60


def triage(request: TriageRequest, progress: Progress) -> Results:
    repro, report = request.out / "repro.py", request.out / "report.md"
    if request.out.is_file():
        raise InputError(f"{request.out} is a file; -o names a folder for repro.py and report.md")
    script = script_to_reduce(request.script, repro)
    with engine_for(request, progress, MIN_RATE) as engine:
        case = case_of(request, engine, script)
        copy = confined(case, request.writable)
        pin_file = case.cell.spec and case.cell.spec.pin_file
        project = request.project or (Path(pin_file) if pin_file else None)
        resolver = resolver_for(dataclasses.replace(request, project=project), engine.provider)
        releases = Releases(engine, resolver, case)
        progress.say(releases.forecast())
        first, failure = see_it_fail(engine, case)
        answer = Triage(known=None, good=None, bad=None, happens=failure.title)
        results = Results(command="triage", id=engine.id, results=[first], triage=answer)
        version = parse_version(first.build.torch or "")
        pin = [f"torch=={version.public}"] if version else []
        reduction = Reduction(engine, copy, failure, repro, metadata_of(case, *pin))
        try:
            _recognise(answer, first, progress)
            results.results[0] = _with_rate(engine, case, first)
            answer.environment = _environment(engine, case)
            reduction.run(share=1 if answer.known else 0.5)
            if reduction.confirmation and reduction.is_confirmed:
                results.results.append(reduction.confirmation)
                _recognise(answer, reduction.confirmation, progress)
            look = releases.try_known_fix if answer.known else releases.search
            small = as_copy(copy, reduction.text, repro.absolute())
            look(small if reduction.is_changed else case, answer, results.notes)
        except KeyboardInterrupt:
            results.complete = False
        results.reduce = reduction.describe()
        answer.bad = answer.bad or (version.public if version else None)
    results.notes += [*reduction.notes, *reduction.needs()]
    write_text(repro, reduction.text)
    write_text(report, upstream.render(results))
    answer.files = [storable(display_path(path.absolute())) for path in (repro, report)]
    return results


def _recognise(answer: Triage, result: Result, progress: Progress) -> None:
    """The small script's stack may be the clearer one, so this is tried for both."""
    if answer.known:
        return
    known = known_failures()
    answer.resembles = resembling(result, known) or answer.resembles
    best = next(iter(answer.resembles), None)
    if best and best.strength == "strong":
        answer.known = best.repro
        answer.affected = next(affected_text(one.header) for one in known if one.id == best.repro)
        progress.say(f"It looks like {best.repro}. Workaround: {best.workaround or 'none known'}")


def _with_rate(engine: Engine, case: Case, first: Result) -> Result:
    """Add a few attempts that do not stop at a failure."""
    affordable = int(_SECONDS_FOR_A_RATE / max(0.01, first.attempts[-1].seconds))
    more = min(_ATTEMPTS_FOR_A_RATE - len(first.attempts), affordable)
    if more <= 0:
        return first
    with engine.only_for(engine.seconds_left / 8):
        again = dataclasses.replace(case, attempts=more, stop_early=False)
        measured = Oracle(engine).ask(Question(again, first)).result
    return judge(measured.model_copy(update={"stopped": None}), engine.options.confidence)


def _environment(engine: Engine, case: Case) -> str:
    needs = ScriptMetadata(case.target.metadata.dependencies)
    target = Target("versions", INSIDE / "versions.py", metadata=needs)
    result = engine.run_case(dataclasses.replace(case, target=target, arguments=(), attempts=1))
    log = result.attempts[0].log if result.status == "clean" else None
    _, first, rest = (read_text(Path(log)) if log else "").partition("PyTorch version:")
    return (first + rest).strip()
