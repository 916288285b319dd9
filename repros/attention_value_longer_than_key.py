# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "scaled_dot_product_attention reads past a key that is shorter than the value"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/pull/193728"]
# user-error = true
# needs.api = ["torch.nn.functional.scaled_dot_product_attention"]
# triggers = ["torch.nn.functional.scaled_dot_product_attention(value/2 apart from key/1)"]
# affected = [{ introduced = "2.1.0" }]
# warm = true
# workaround = "Cut the value to the length of the key."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGBUS"]
# phase = "run"
# python = ["scaled_dot_product_attention"]
# ///
"""Key and value must have one length, and the math backend checks that. By the report, the CPU
flash kernel takes the length from the value and walks that far through the key. A small mismatch
silently attends to whatever follows the key in memory; this one is large enough to reach an
unmapped page.
"""

import sys

import torch
from torch.nn import functional

query = torch.ones(1, 1, 1, 64)
key = torch.ones(1, 1, 4, 64)
value = torch.ones(1, 1, 1, 64).expand(1, 1, 2**26, 64)
if "--workaround" in sys.argv:
    value = value[:, :, : key.size(2)]
try:
    functional.scaled_dot_product_attention(query, key, value)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("size", "length")
    ):
        raise
    print("refused:", error)
