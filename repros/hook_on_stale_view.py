# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "register_hook segfaults on a view that was changed through another view"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/196459"]
# fixes = ["https://github.com/pytorch/pytorch/pull/196514"]
# triggers = [
#     """.register_hook(self=.view/.reshape/.flatten/.squeeze/.unsqueeze/.transpose/.permute/<view>)
#        | torch.distributed.fsdp.fully_shard()""",
# ]
# only-if = "the view was changed in place through another view"
# affected = [{ introduced = "2.0.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Read the view's grad_fn before registering the hook."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["register_hook"]
# ///
"""A view rebuilds its grad_fn lazily after an in-place change, and doing so resets its hooks.
register_hook creates the dictionary of hooks, then triggers that rebuild, then hands C++ the
dictionary that has just been cleared. FSDP2 registers such a hook on a module's output.
"""

import sys
import time

import torch

weight = torch.ones(6, requires_grad=True)
output = (weight * 2).view(2, 3)
output[0].mul_(3)
if "--workaround" in sys.argv:
    assert output.grad_fn is not None
output.register_hook(lambda gradient: None)
output.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
