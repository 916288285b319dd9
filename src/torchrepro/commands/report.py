"""`report`: stored results, merged into one."""

import datetime

from torchrepro.catalogue.project import find_project
from torchrepro.commands.requests import ReportRequest
from torchrepro.core.errors import InputError
from torchrepro.core.gating import decide
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Results
from torchrepro.report.merge import merge
from torchrepro.report.stored import read_results


def report(request: ReportRequest, progress: Progress) -> Results:
    if not request.files:
        raise InputError("name at least one results file")
    results = merge([read_results(path) for path in request.files])
    results.strict |= request.strict
    if request.rejudge:
        if results.gate is None:
            raise InputError("--rejudge applies waivers to a gate, and these results are not one")
        decide(results, find_project().settings.waivers, datetime.date.today())
    return results
