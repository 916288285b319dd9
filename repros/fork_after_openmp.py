# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A forked child hangs in its first parallel op if the parent ran one"
# area = "multiprocessing"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/41197",
#     "https://github.com/pytorch/pytorch/issues/89693",
# ]
# timeout = 4
# triggers = [
#     "<process>(<start>=fork)",
#     "torch() in program",
#     "not torch.set_num_threads(0=1) in file",
# ]
# only-if = "both the parent and the child compute on large CPU tensors"
# affected = [{}]
# warm = true
# workaround = "Call torch.set_num_threads(1) first thing in the child, or use the spawn context."
# parameters.elements = { min = 1, max = 1000000 }
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["normalize"]
# ///
"""GNU OpenMP keeps its pool of threads from one parallel region to the next. A forked child
inherits the pool's records but not its threads, and waits for them at its first barrier.
Only tensors large enough to be split between threads enter a parallel region.
"""

import argparse
import multiprocessing
import sys

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--elements", type=int, default=200000)
parser.add_argument("--workaround", action="store_true")
args = parser.parse_args()


def normalize():
    return torch.ones(args.elements) / 255


def work():
    if args.workaround:
        torch.set_num_threads(1)
    normalize()


torch.set_num_threads(2)
normalize()
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
sys.exit(child.exitcode)
