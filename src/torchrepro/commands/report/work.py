"""`report`: stored results, merged into one."""

import datetime

from torchrepro.commands.answer import Results
from torchrepro.commands.compare.answer import CompareAnswer
from torchrepro.commands.context import Context
from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.waivers import decide
from torchrepro.commands.report.merge import merge
from torchrepro.commands.report.request import ReportRequest
from torchrepro.commands.stored import read_results
from torchrepro.core.errors import InputError


def carry_out(request: ReportRequest, context: Context) -> Results:
    if not request.files:
        raise InputError("name at least one results file")
    results = merge([read_results(path) for path in request.files])
    results.strict |= request.strict
    if request.rejudge:
        waivers, today = context.project.settings.waivers, datetime.date.today()
        if isinstance(results, GateAnswer):
            decide(results, waivers, today)
        elif isinstance(results, CompareAnswer):
            results.compare.apply(waivers, today)
        else:
            raise InputError("--rejudge applies waivers to a gate, and these results are not one")
    return results
