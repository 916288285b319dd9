# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "torch.load no longer rejects a sparse tensor with a bad index, and using it segfaults"
# area = "sparse"
# reports = [
#   "https://github.com/pytorch/pytorch/pull/184750",
#   "https://github.com/pytorch/pytorch/pull/154610",
# ]
# user-error = true
# own-trigger = true
# triggers = [
#     "torch.load(weights_only!=True)",
#     "torch.sparse_coo_tensor() | .to_sparse() | .to_dense() in file",
#     "not torch.sparse.check_sparse_tensor_invariants() in function",
# ]
# affected = [{ introduced = "2.8.0" }]
# masked = [{ introduced = "2.5.0", fixed = "2.6.0", python = "==3.13.0", by = "torch.save raises" }]
# warm = true
# workaround = "Load inside torch.sparse.check_sparse_tensor_invariants()."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["to_dense"]
# ///
"""torch.load used to check the indices of every sparse tensor against its shape. The check was made
optional for speed, and to_dense then follows a bad index out of bounds. The first report restores
the check for weights_only=True only, so a checkpoint that needs the full unpickler still gets none.
"""

import contextlib
import inspect
import io
import sys

import torch

edges = torch.sparse_coo_tensor([[1]], [1.0], (3,)).coalesce()
edges._indices()[0, 0] = 2**44  # What a damaged checkpoint would hold.
file = io.BytesIO()
torch.save(edges, file)
file.seek(0)

has_keyword = "weights_only" in inspect.signature(torch.load).parameters
options = {"weights_only": False} if has_keyword else {}
checks = contextlib.nullcontext
if "--workaround" in sys.argv:
    checks = getattr(torch.sparse, "check_sparse_tensor_invariants", checks)
try:
    with checks():
        loaded = torch.load(file, **options)
except RuntimeError as error:
    if "inconsistent with indices" not in str(error):
        raise
    print("refused:", error)
else:
    loaded.to_dense()
