"""`report`."""

import gc
from argparse import Namespace

from torchrepro.cli.output import finish
from torchrepro.report.merge import merge
from torchrepro.stored_results import read_results


def report(arguments: Namespace) -> int:
    gc.disable()  # results hold no cycles, and looking for some would double the time
    results = merge([read_results(path) for path in arguments.files])
    results.strict |= arguments.strict
    return finish(results, arguments)
