"""`gate --compare`: the user's own targets also have their results compared."""

import contextlib
import datetime
from collections.abc import Sequence

from torchrepro.catalogue.targets import Target
from torchrepro.commands.compare.jobs import compare_jobs
from torchrepro.commands.context import Context
from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.request import GateRequest
from torchrepro.commands.gate.waivers import decide
from torchrepro.commands.options import ComparingResults
from torchrepro.core.errors import InputError
from torchrepro.engine.pairs import Pair


def will_compare(
    request: GateRequest, context: Context, targets: Sequence[Target], *, had_differences: bool
) -> bool:
    """A repro shows a failure, and has no results to compare."""
    has_jobs = any(target.header is None for target in targets)
    if request.compare and not has_jobs:
        raise InputError("--compare needs a job of yours: a script, --command or --pytest")
    if not (request.compare or had_differences or context.setting("compare")):
        request.refuse([one.name for one in ComparingResults.options()], "without --compare")
        return False
    return has_jobs


def leaving_time(context: Context, *, compares: bool) -> contextlib.AbstractContextManager[None]:
    """Half of the budget is kept for comparing."""
    budget = context.engine.budget
    return budget.only_for(budget.seconds_left / 2) if compares else contextlib.nullcontext()


def add_comparison(
    answer: GateAnswer, request: GateRequest, context: Context, pairs: Sequence[Pair]
) -> None:
    jobs, budget = (
        [pair for pair in pairs if pair.case.target.header is None],
        context.engine.budget,
    )
    if jobs and budget.is_over:
        answer.errors.append("the budget ended before any results were compared")
    elif jobs and answer.complete:
        compared = compare_jobs(context, request, jobs, budget.seconds_left, with_failures=False)
        answer.compare, answer.complete = compared.comparison, compared.complete
        answer.errors += compared.errors
    decide(answer, context.project.settings.waivers, datetime.date.today())
