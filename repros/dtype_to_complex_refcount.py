# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Calling dtype.to_complex() many times frees the dtype"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/124868"]
# fixes = ["https://github.com/pytorch/pytorch/pull/125154"]
# needs.api = ["torch.dtype.to_complex"]
# triggers = [".to_complex | .to_real"]
# affected = [{ introduced = "2.1.0", fixed = "2.4.0" }]
# warm = true
# workaround = "Use torch.promote_types(dtype, torch.complex64)."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# ///
"""to_complex and to_real return a dtype without adding a reference to it, so each call takes one
away. After about a hundred, torch.complex64 is freed while everything still points to it.
"""

import sys

import torch

samples = torch.ones(2)
for _ in range(20000):
    if "--workaround" in sys.argv:
        torch.promote_types(samples.dtype, torch.complex64)
    else:
        samples.dtype.to_complex()
print(torch.ones(1, dtype=torch.complex64))
