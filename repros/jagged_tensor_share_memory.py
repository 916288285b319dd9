# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "share_memory_() segfaults on a jagged nested tensor"
# area = "sparse"
# reports = ["https://github.com/pytorch/pytorch/issues/161915"]
# needs.api = ["torch.jagged", "torch.nested.nested_tensor"]
# triggers = [".share_memory_() | .share_memory()", "torch.jagged in file"]
# only-if = "the tensor is a jagged one"
# affected = [{ introduced = "2.4.0", fixed = "2.10.0" }]
# warm = true
# workaround = "Share the values and the offsets, which are ordinary tensors."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["share_memory_"]
# ///
"""A jagged tensor is a Python wrapper around its values and offsets. We infer that its own storage
has a size but no memory, and that share_memory_() copies from that null pointer. The report shows
only the crash.
"""

import sys

import torch

batch = torch.nested.nested_tensor([torch.ones(3), torch.ones(5)], layout=torch.jagged)
if "--workaround" in sys.argv:
    batch.values().share_memory_()
    batch.offsets().share_memory_()
else:
    batch.share_memory_()
