# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "fmod and remainder give NaN where the quotient overflows"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/193753",
#     "https://github.com/pytorch/pytorch/issues/79009",
# ]
# needs.cpu = ["avx2"]
# triggers = [
#     """torch.fmod(* from torch.finfo/torch.exp/.exp/torch.ldexp/torch.full)
#        | torch.remainder(* from torch.finfo/torch.exp/.exp/torch.ldexp/torch.full)
#        | .fmod(* from torch.finfo/torch.exp/.exp/torch.ldexp/torch.full)
#        | .remainder(* from torch.finfo/torch.exp/.exp/torch.ldexp/torch.full)""",
# ]
# only-if = "on the CPU, the dividend over the divisor is beyond the range of their float dtype"
# affected = [{}]
# warm = true
# workaround = "Work in float64, and convert the result."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the remainder is"
# ///
"""By the report, the vectorised kernel calls a routine of Sleef that leaves such a result undefined.
The scalar kernel is right.
"""

import math
import sys

import torch

dtype = torch.float64 if "--workaround" in sys.argv else torch.float32
dividend, divisor = 2.0**120, 3 * 2.0**-20
dividends, divisors = (torch.full((64,), one, dtype=dtype) for one in (dividend, divisor))
got, right = torch.fmod(dividends, divisors)[0].item(), math.fmod(dividend, divisor)
assert got == right, f"the remainder is {got}, not {right}"
