# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An in-place op after t_() hits an internal assert under retain_grad"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/96908"]
# own-trigger = true
# triggers = [".t_() | .transpose_()", ".retain_grad() | torch.autograd.gradcheck() in file"]
# only-if = "the tensor retains its gradient, and is changed in place again"
# affected = [{ introduced = "2.0.0" }]
# warm = true
# workaround = "Call retain_grad after the last in-place change."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "out != nullptr INTERNAL ASSERT FAILED"
# ///
"""retain_grad is a hook on the tensor's grad_fn, and each in-place op moves it to the new grad_fn. An
in-place view op such as t_() sets a new grad_fn without rebase_history, which does the moving, so the
next in-place op finds no hook. The report meets this in gradcheck, which calls retain_grad itself.
"""

import sys
import time

import torch

hidden = torch.ones(3, 3, requires_grad=True) * 2
if "--workaround" not in sys.argv:
    hidden.retain_grad()
hidden.t_()
hidden.add_(1)
hidden.retain_grad()
hidden.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
