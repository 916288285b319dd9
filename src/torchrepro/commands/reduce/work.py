"""`reduce`: shrinks a script while it fails in the same way."""

import ast
import json
import os
from pathlib import Path

from torchrepro.builds.interpreters import current_python
from torchrepro.builds.requests import is_torch
from torchrepro.catalogue.targets import Target, load_script
from torchrepro.commands.context import Context
from torchrepro.commands.reduce.answer import ReduceAnswer
from torchrepro.commands.reduce.reduction import Reduction
from torchrepro.commands.reduce.request import ReduceRequest
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.failures.signatures import is_locatable
from torchrepro.core.reduction.search import lines_in
from torchrepro.core.results.model import Attempt, Result
from torchrepro.engine.cases import Case
from torchrepro.engine.copies import confined
from torchrepro.files import check_writable

_MOST_LINES = 3000


def carry_out(request: ReduceRequest, context: Context) -> ReduceAnswer:
    case = case_of(request, context, script_to_reduce(request.script, request.out))
    copy = confined(case, request.writable)
    first, failure = see_it_fail(context, case)
    reduction = Reduction(context.engine, copy, failure, request.out, metadata_of(case))
    complete = True
    try:
        reduction.run()
    except KeyboardInterrupt:
        complete = False
    context.add_resemblances([first])
    return ReduceAnswer(
        id=context.engine.id,
        complete=complete,
        results=[first],
        reduce=reduction.describe(),
        notes=[*reduction.notes, *reduction.needs()],
    )


def script_to_reduce(path: Path, out: Path) -> Target:
    """Check all that can be checked before anything is installed."""
    script = load_script(path)
    source = script.source
    check_writable(out)
    if lines_in(source) > _MOST_LINES:
        raise InputError(f"{path} has more than the limit of {_MOST_LINES:,} lines")
    try:
        compile(ast.unparse(ast.parse(source)), str(path), "exec")
    except SyntaxError as error:
        raise InputError(f"{path} has a syntax error, line {error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path} cannot be parsed: {error}") from None
    return script.with_header(None)


def case_of(request: ReduceRequest, context: Context, script: Target) -> Case:
    """Without a build, the script runs in the active environment."""
    if not request.names_a_build:
        if request.python or request.project:
            raise InputError("say where the script fails: --torch VERSION, or --python with a path")
        request = request.replace(python=os.path.abspath(current_python()))
    return context.only_case(request, script)


def see_it_fail(context: Context, case: Case) -> tuple[Result, Attempt]:
    result = context.engine.run_case(case)
    failure = max(result.distinct_failures, key=result.count_of, default=None)
    where = f"{case.target.words[0]} on {result.build.label}"
    if failure is None and result.status == "clean":
        raise TorchreproError(
            f"{where} did not fail ({result.summary}). For a rarer failure, lower --min-rate"
        )
    if failure is None or failure.outcome == "killed":
        raise TorchreproError(f"{where}: {failure.title if failure else result.summary}")
    if failure.message.startswith(("ModuleNotFoundError", "SyntaxError")):
        raise TorchreproError(f"{where} cannot start: {failure.message}. See --with and --project")
    context.progress.say(f"{failure.title} ({result.summary})")
    if failure.outcome == "hang" and not is_locatable(failure):
        context.progress.say("It hangs outside torch's native code, and may be only slow.")
    return result, failure


def metadata_of(case: Case, *torch: str) -> str:
    """A PEP 723 block, if the script needs more than any torch."""
    needs = [
        *case.target.metadata.dependencies,
        *(case.cell.spec.requirements if case.cell.spec else ()),
    ]
    others = [
        need for need in needs if not (is_torch(need) or need.startswith("/") or "://" in need)
    ]
    if not (others or torch):
        return ""
    return f"# /// script\n# dependencies = {json.dumps([*(torch or ['torch']), *others])}\n# ///\n"
