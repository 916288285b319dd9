# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "UntypedStorage calls any integer that it is given as its allocator"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/169210", "https://github.com/pytorch/pytorch/pull/186207"]
# user-error = true
# needs.api = ["torch.UntypedStorage"]
# triggers = ["torch.UntypedStorage(allocator)"]
# affected = [{}]
# warm = true
# workaround = "To wrap memory that exists, use the tensor's own untyped_storage(), or torch.frombuffer."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["allocator="]
# ///
"""The allocator keyword takes the address of a C++ allocator, as an integer. The reporter took it
for the address of the data. It is cast without a check, and the tensor's first bytes are then used
as a table of virtual functions.
"""

import sys

import torch

values = torch.zeros(16, dtype=torch.uint8)
try:
    if "--workaround" in sys.argv:
        values.storage().untyped()
    else:
        torch.UntypedStorage(16, allocator=values.data_ptr())
except (RuntimeError, TypeError) as error:
    if "allocator" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
