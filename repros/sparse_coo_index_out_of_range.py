# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "to_dense segfaults on a sparse tensor with an index beyond its size"
# area = "sparse"
# reports = ["https://github.com/pytorch/pytorch/issues/114454"]
# user-error = true
# own-trigger = true
# triggers = ["torch.sparse_coo_tensor(not check_invariants)", ".to_dense() in file"]
# affected = [{ introduced = "2.0.0" }]
# warm = true
# workaround = "Pass check_invariants=True, which raises on such an index."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["to_dense"]
# ///
"""The constructor checks indices only when asked to, since that is costly. to_dense trusts them, so
an index beyond the stated size makes it write outside its result. Older builds always checked.
"""

import sys

import torch

options = {"check_invariants": True} if "--workaround" in sys.argv else {}
indices = torch.tensor([[0, 2**40], [0, 1]])
try:
    matrix = torch.sparse_coo_tensor(indices, torch.ones(2), (4, 4), **options).coalesce()
    matrix.to_dense()
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("inconsistent with indices", "out of")
    ):
        raise
    print("refused:", error)
