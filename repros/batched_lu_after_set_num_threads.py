# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A batched linalg.solve returns bad pivots or hangs after set_num_threads"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/142815"]
# timeout = 5
# needs.api = ["torch.linalg.solve"]
# triggers = [
#     """torch.linalg.solve() | torch.linalg.inv() | torch.linalg.lu_factor()
#        | torch.linalg.lu() | torch.inverse()""",
#     "torch.set_num_threads(0!=1)",
# ]
# only-if = "it is given a batch of large matrices on the CPU"
# affected = [{ introduced = "2.0.0" }]
# warm = true
# workaround = "Solve the matrices one at a time, or with one thread."
# parameters.size = { min = 1, max = 512 }
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Pivots given to lu_solve must all be"
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["torch.linalg.solve"]
# ///
"""The LU factorization spreads a batch over torch's threads. After set_num_threads, MKL also tries
to thread each large factorization inside that parallel region. It then writes invalid pivots
(MKL complains about parameter 6 of SLASWP), or never returns.
"""

import argparse

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--size", type=int, default=256)
parser.add_argument("--workaround", action="store_true")
args = parser.parse_args()

torch.set_num_threads(2)
matrices = torch.stack([torch.eye(args.size) * 4] * 2)
targets = torch.ones(2, args.size, 1)
if args.workaround:
    solutions = torch.stack([torch.linalg.solve(a, b) for a, b in zip(matrices, targets)])
else:
    solutions = torch.linalg.solve(matrices, targets)
assert torch.allclose(solutions * 4, targets), "the batched solve gave a wrong solution"
