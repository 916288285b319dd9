# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A weighted cov of one observation overwrites the caller's tensor with zeros"
# area = "kernels"
# unreported = true
# needs.api = ["torch.cov"]
# triggers = [
#     "torch.cov(fweights) | torch.cov(aweights) | .cov(fweights) | .cov(aweights)",
# ]
# only-if = "there is a single observation"
# affected = [{ introduced = "2.11.0" }]
# warm = true
# workaround = "Give cov a clone."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "after cov, its input is"
# ///
"""cov only reads its argument, but with weights and one column it leaves zeros there. If that is a
leaf that needs a gradient, autograd refuses the change, and cov raises instead.
"""

import sys

import torch

sample = torch.tensor([[3.0], [5.0]])
torch.cov(sample.clone() if "--workaround" in sys.argv else sample, fweights=torch.tensor([4]))
got = sample.tolist()
assert got == [[3], [5]], f"after cov, its input is {got}, not [[3], [5]]"
