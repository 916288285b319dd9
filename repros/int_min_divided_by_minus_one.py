# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Dividing the smallest integer by -1 kills the process with SIGFPE"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/138425"]
# user-error = true
# triggers = [
#     """torch.div(rounding_mode, other/1=-1/torch.tensor)
#        | torch.divide(rounding_mode, other/1=-1/torch.tensor)
#        | torch.div(rounding_mode=trunc, other/1=<parameter>)
#        | torch.divide(rounding_mode=trunc, other/1=<parameter>)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Divide int32 values as int64; for int64, negate where the divisor is -1."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["torch.div"]
# ///
"""The quotient of the smallest int32 and -1 does not fit, and the x86 division instruction traps on
it. The kernel checks only for a divisor of zero, although other integer overflows in torch wrap
around.
"""

import sys

import torch

values = torch.tensor([7, -(2**31)], dtype=torch.int32)
divisors = torch.tensor([2, -1], dtype=torch.int32)
if "--workaround" in sys.argv:
    values, divisors = values.long(), divisors.long()
try:
    torch.div(values, divisors, rounding_mode="trunc")
except TypeError:
    print("this torch has no rounding_mode")
    sys.exit(77)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "verflow" not in str(error):
        raise
    print("refused:", error)
