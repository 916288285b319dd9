# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "torch.multiprocessing.spawn hangs when a worker's traceback is large"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/pull/46754"]
# fixes = ["https://github.com/pytorch/pytorch/pull/114688"]
# timeout = 4
# triggers = ["torch.multiprocessing.spawn() | torch.multiprocessing.start_processes()"]
# only-if = "a worker fails with a message of 64 kB or more"
# affected = [{ fixed = "2.3.0" }]
# warm = true
# workaround = "Catch exceptions in the worker and raise a shortened one."
# parameters.message_bytes = { min = 1, max = 200000 }
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["error_queue.put"]
# ///
"""A failing worker writes its traceback to a pipe, which the parent reads only after the worker has
exited. A traceback that is larger than the pipe blocks the write, so each waits for the other.
"""

import argparse

import torch.multiprocessing

parser = argparse.ArgumentParser()
parser.add_argument("--message-bytes", type=int, default=100000)
parser.add_argument("--workaround", action="store_true")
args = parser.parse_args()


def load_checkpoint():
    raise LookupError("missing keys: " + "k" * args.message_bytes)


def work(rank):
    try:
        load_checkpoint()
    except LookupError as error:
        if args.workaround:
            raise LookupError(str(error)[:1000]) from None
        raise


try:
    torch.multiprocessing.start_processes(work, start_method="fork")
except Exception as error:  # Old builds report a worker's failure as a plain Exception.
    if "LookupError: missing keys" not in str(error):
        raise
    print("the worker's failure was reported")
