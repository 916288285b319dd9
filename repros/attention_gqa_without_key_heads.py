# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Grouped-query attention with no key heads kills the process with SIGFPE"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/pull/191325",
#     "https://github.com/pytorch/pytorch/issues/141218",
# ]
# user-error = true
# needs.api = ["torch.nn.functional.scaled_dot_product_attention"]
# triggers = ["torch.nn.functional.scaled_dot_product_attention(enable_gqa)"]
# affected = [{ introduced = "2.5.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Give the key as many heads as the value."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["scaled_dot_product_attention"]
# ///
"""The key's heads must divide those of the query. By the report, the check for that takes the
remainder without first ruling out zero heads, so it traps instead of raising.
"""

import sys

import torch
from torch.nn import functional

query = torch.ones(1, 4, 3, 8)
value = torch.ones(1, 2, 3, 8)
key = torch.ones(1, 2 if "--workaround" in sys.argv else 0, 3, 8)
try:
    functional.scaled_dot_product_attention(query, key, value, enable_gqa=True)
except TypeError:
    print("this torch has no enable_gqa")
    sys.exit(77)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "heads" not in str(error):
        raise
    print("refused:", error)
