# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Using a tensor whose storage was resized to zero segfaults"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/171676"]
# user-error = true
# triggers = [".resize_(self=.untyped_storage/.storage, 0=0)"]
# affected = [{}]
# warm = true
# workaround = "Resize the storage back and refill it before the tensor is used."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["weight * 2"]
# ///
"""Sharding code frees a parameter by resizing its storage to zero, which leaves the tensor's shape
as it was. Kernels trust the shape and read through the storage's null pointer.
"""

import sys

import torch

weight = torch.ones(32, 32)
storage = weight.untyped_storage() if hasattr(weight, "untyped_storage") else weight.storage()
size = storage.size()
storage.resize_(0)
if "--workaround" in sys.argv:
    storage.resize_(size)
    weight.fill_(1)
try:
    doubled = weight * 2
except RuntimeError as error:
    if not any(text in str(error).lower() for text in ("storage", "not allocated")):
        raise
    print("refused:", error)
