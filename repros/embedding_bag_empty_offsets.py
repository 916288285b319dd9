# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "embedding_bag segfaults when it is given indices but no bags"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/175370"]
# user-error = true
# triggers = [
#     "torch.nn.functional.embedding_bag() | torch.nn.EmbeddingBag() | torch.embedding_bag()",
#     """torch.float64 | torch.double | .double()
#        | torch.nn.functional.embedding_bag(mode, mode!=sum/mean)
#        | torch.nn.EmbeddingBag(mode, mode!=sum/mean)
#        | torch.nn.functional.embedding_bag(padding_idx!=None)
#        | torch.nn.EmbeddingBag(padding_idx!=None) in program""",
# ]
# affected = [{}]
# warm = true
# workaround = "When there are no offsets, skip the call and use an empty result."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["embedding_bag"]
# ///
"""With no offsets, every index is assigned to bag -1 of an output that has no rows and a null
pointer. The fast path for float32 never looks at those assignments; float64 writes to that row.
"""

import sys

import torch

table = torch.ones(4, 8, dtype=torch.float64)
indices = torch.tensor([0, 1, 2, 3])
offsets = torch.empty(0, dtype=torch.int64)
try:
    if "--workaround" in sys.argv and len(offsets) == 0:
        bags = table.new_empty(0, 8)
    else:
        bags = torch.nn.functional.embedding_bag(indices, table, offsets, mode="sum")
except (IndexError, RuntimeError, ValueError) as error:
    if "INTERNAL ASSERT" in str(error) or "offsets" not in str(error):
        raise
    print("refused:", error)
