# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "new() segfaults on the storage of a tensor that came from torch.load"
# area = "serialization"
# reports = ["https://github.com/pytorch/pytorch/issues/184032"]
# triggers = [
#     ".new(self=.untyped_storage/.storage/torch.UntypedStorage.from_file)",
#     "torch.load() | torch.from_file() | torch.UntypedStorage.from_file()",
# ]
# needs.api = ["torch.Tensor.untyped_storage"]
# affected = [{}]
# masked = [{ introduced = "2.5.0", fixed = "2.6.0", python = "==3.13.0", by = "torch.save raises" }]
# warm = true
# workaround = "Construct the empty storage directly, with torch.UntypedStorage(0, device=...)."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["storage.new()"]
# ///
"""A storage that was read from a checkpoint or mapped from a file has no allocator. new() makes an
empty storage with the allocator of the old one, and calls it without checking for null.
"""

import io
import sys

import torch

checkpoint = io.BytesIO()
torch.save(torch.arange(6.0), checkpoint)
checkpoint.seek(0)
storage = torch.load(checkpoint).untyped_storage()
try:
    if "--workaround" in sys.argv:
        torch.UntypedStorage(0, device=storage.device)
    else:
        storage.new()
except (RuntimeError, ValueError) as error:
    if "allocator" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
