# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "ctc_loss segfaults on a label beyond the number of classes"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/pull/197799"]
# user-error = true
# own-trigger = true
# triggers = ["torch.nn.functional.ctc_loss() | torch.nn.CTCLoss()"]
# affected = [{}]
# warm = true
# workaround = "Check that the labels are below the number of classes, and drop or map the others."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["ctc_loss"]
# ///
"""Unlike nll_loss, ctc_loss uses each label as an index without checking it. By the report, a label
that is slightly out of range corrupts the heap in backward. This one is so far out that the forward
pass already faults.
"""

import sys

import torch
from torch.nn import functional

scores = torch.zeros(6, 1, 4).log_softmax(2)
labels = torch.tensor([[1, 2**40, 2]])
if "--workaround" in sys.argv:
    labels = labels[labels < scores.size(2)].unsqueeze(0)
try:
    functional.ctc_loss(scores, labels, [6], [labels.size(1)])
except (IndexError, RuntimeError, ValueError) as error:
    if "INTERNAL ASSERT" in str(error) or "arget" not in str(error):
        raise
    print("refused:", error)
