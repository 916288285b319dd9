# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Grouped-query attention dies of SIGFPE when the key has no heads"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/pull/191325"]
# user-error = true
# needs.api = ["torch.nn.functional.scaled_dot_product_attention"]
# triggers = ["torch.nn.functional.scaled_dot_product_attention(enable_gqa)"]
# affected = [{ fixed = "2.12.0" }, { introduced = "2.13.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Check that the key has at least one head."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["enable_gqa"]
# ///
"""To see whether the key's heads divide the query's, attention takes one count modulo the other.
With no key heads, as when there are more shards than heads, the check itself divides by zero.
"""

import sys

import torch
from torch.nn.functional import scaled_dot_product_attention

query, value = torch.ones(2, 4, 8, 16), torch.ones(2, 4, 8, 16)
key = torch.ones(2, 0, 8, 16)
if "--workaround" in sys.argv and not key.size(1):
    print("refused: the key has no heads")
    sys.exit(0)
try:
    scaled_dot_product_attention(query, key, value, enable_gqa=True)
except TypeError:
    print("this torch has no enable_gqa")
    sys.exit(77)
except RuntimeError as error:
    if "head" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
