"""`report`: stored results, merged into one."""

import datetime

from torchrepro.commands.answer import Results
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
        if not isinstance(results, GateAnswer):
            raise InputError("--rejudge applies waivers to a gate, and these results are not one")
        decide(results, context.project.settings.waivers, datetime.date.today())
    return results
