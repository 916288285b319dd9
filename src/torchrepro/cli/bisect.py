"""`bisect`."""

import dataclasses
from argparse import Namespace

from torchrepro.bisect import Bisection
from torchrepro.cases import Case, backends_of
from torchrepro.catalogue import Target, find_targets
from torchrepro.cli.output import emit, finish, screen_for
from torchrepro.cli.session import open_engine, resolver_for
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.model import Bisect, Result, Results
from torchrepro.core.verdict import COULD_NOT_TELL, exit_status
from torchrepro.core.versions import parse_version
from torchrepro.engine import Engine
from torchrepro.envs.history import find_history
from torchrepro.envs.interpreters import pinned_python
from torchrepro.envs.resolver import cell_of
from torchrepro.report import markdown, terminal
from torchrepro.stored_results import read_results


def bisect(arguments: Namespace) -> int:
    if arguments.unexpected:
        return _bisect_unexpected(arguments)
    if not arguments.bad:
        raise InputError("give --bad: a version or a date at which the target fails")
    targets = find_targets(arguments.targets, arguments.command)
    if len(targets) != 1:
        raise InputError("bisect takes exactly one target: a repro, a script or a --command")
    with open_engine(arguments) as engine:
        results = _bisect(engine, targets[0], arguments)
    return finish(results, arguments)


def _bisect(engine: Engine, target: Target, arguments: Namespace) -> Results:
    python = None if arguments.python in ("auto", "all") else arguments.python or pinned_python()
    history = find_history(
        resolver_for(engine.provider, arguments),
        arguments.good,
        arguments.bad,
        python,
        arguments.source,
    )
    backends = backends_of(target, arguments.backend)
    if not backends:
        raise InputError(f"{target.id} does not run with {', '.join(arguments.backend)}")
    bad = history.specs[-1]
    assert bad
    cell = cell_of(dataclasses.replace(bad, requirements=tuple(arguments.requirements)))
    case = Case(target, cell, backends[0], arguments.script_arguments, arguments.workaround)
    bisection = Bisection(engine, case, history, has_good=arguments.good is not None)
    return bisection.run(restart=arguments.restart)


def _bisect_unexpected(arguments: Namespace) -> int:
    """One search for each unexpected case of a results file, from its build backwards."""
    if (
        arguments.targets
        or arguments.command
        or arguments.bad
        or arguments.json
        or arguments.junit
        or arguments.html
    ):
        raise InputError(
            "--unexpected takes its targets and --bad from the file, and writes --markdown only"
        )
    results = read_results(arguments.unexpected).results
    cases = {result.name: result for result in results if result.verdict == "unexpected"}
    screen, answers = screen_for(arguments), []
    with open_engine(arguments) as engine:
        for name, result in cases.items():
            screen.line(f"Bisecting {name}", "bold")
            answers.append(_bisect_result(engine, result, arguments))
            terminal.show(answers[-1], screen)
            if not answers[-1].complete:
                break
    if not cases:
        screen.line("Nothing was unexpected.")
    if arguments.markdown:
        parts = [
            markdown.render(one, markdown.COMMENT_LIMIT // len(answers) - 1) for one in answers
        ]
        emit(
            arguments.markdown,
            "\n".join(parts) or "Nothing was unexpected.\n",
        )
    return COULD_NOT_TELL if any(map(exit_status, answers)) else 0


def _bisect_result(engine: Engine, result: Result, arguments: Namespace) -> Results:
    version = parse_version(result.build.torch or "")
    own = {
        "bad": version.public if version else "unknown",
        "python": result.build.python_minor,
        "source": arguments.source or result.build.source,
        "backend": [result.backend] if result.backend else [],
        "workaround": result.workaround,
    }
    try:
        target = find_targets([result.script or result.repro])[0]
        if result.status == "other-failure":  # the header does not describe it, so learn it anew
            target = _accepting_any(target)
        return _bisect(engine, target, Namespace(**vars(arguments) | own))
    except TorchreproError as error:
        return Results(errors=[str(error)], bisect=Bisect(good=None, bad=None, target=result.name))


def _accepting_any(target: Target) -> Target:
    assert target.header
    header = target.header.model_copy(update={"signatures": [], "warm": False})
    return dataclasses.replace(target, metadata=dataclasses.replace(target.metadata, header=header))
