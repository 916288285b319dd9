"""`report`: stored results, merged into one."""

from torchrepro.commands.requests import ReportRequest
from torchrepro.core.errors import InputError
from torchrepro.core.model import Results
from torchrepro.core.progress import Progress
from torchrepro.report.merge import merge
from torchrepro.report.stored import read_results


def report(request: ReportRequest, progress: Progress) -> Results:
    if not request.files:
        raise InputError("name at least one results file")
    results = merge([read_results(path) for path in request.files])
    results.strict |= request.strict
    return results
