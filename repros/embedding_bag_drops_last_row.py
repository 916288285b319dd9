# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "With include_last_offset, embedding_bag leaves out the last row of a 2D input"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/167974"]
# fixes = ["https://github.com/pytorch/pytorch/pull/168159"]
# triggers = [
#     "torch.nn.EmbeddingBag(include_last_offset) | torch.nn.functional.embedding_bag(include_last_offset)",
# ]
# only-if = "the input has two dimensions"
# affected = [{ fixed = "2.10.0" }]
# warm = true
# workaround = "Leave include_last_offset out where there are no offsets."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the bags' sums are"
# ///
"""Each row of a 2D input is a bag, and torch makes the offsets itself. It then takes the last of
them for an end, although it is the start of the last bag.
"""

import sys

import torch

table, bags = torch.tensor([[1.0], [10.0]]), torch.tensor([[0, 0], [1, 1]])
sums = torch.nn.functional.embedding_bag(
    bags, table, mode="sum", include_last_offset="--workaround" not in sys.argv
)
got = sums.flatten().tolist()
assert got == [2, 20], f"the bags' sums are {got}, not [2, 20]"
