"""`compare`: which lines of a job give other numbers, or get slower, on the candidate?"""

import datetime
import math

from torchrepro.builds.choosing import resolve_builds
from torchrepro.builds.resolver import cell_of
from torchrepro.catalogue.targets import find_targets, hints_for
from torchrepro.commands.compare.answer import CompareAnswer
from torchrepro.commands.compare.jobs import compare_jobs
from torchrepro.commands.compare.request import CompareRequest
from torchrepro.commands.context import Context
from torchrepro.commands.sides import sides_of
from torchrepro.core.errors import InputError
from torchrepro.core.formats.settings import check_reasons
from torchrepro.engine.pairs import pairs_of


def carry_out(request: CompareRequest, context: Context) -> CompareAnswer:
    waivers = context.project.settings.waivers
    check_reasons(waivers)
    if request.targets or request.command or request.pytest:
        targets = find_targets(
            request.targets, request.command, context.own_targets, request.pytest
        )
    elif not (targets := context.own_targets()):
        raise InputError("name a job: a script, a notebook, --command or --pytest")
    sides = sides_of(request, context)
    specs = resolve_builds(context.resolver(request, request.from_, request.to), sides)
    before, after = (context.cases(request, targets, [cell_of(spec)]) for spec in specs)
    compared = compare_jobs(context, request, pairs_of(before, after), request.budget or math.inf)
    compared.comparison.apply(waivers, datetime.date.today())
    return CompareAnswer(
        id=context.engine.id,
        compare=compared.comparison,
        results=compared.results,
        errors=compared.errors,
        complete=compared.complete,
        notes=hints_for(targets),
    )
