# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A forked child cannot run backward once its parent has"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/69839"]
# fixes = ["https://github.com/pytorch/pytorch/pull/72689"]
# triggers = [
#     "<process>(<start>=fork)",
#     ".backward() | torch.autograd.grad() | torch.autograd.backward() in program",
# ]
# only-if = "both the parent and the child run backward"
# affected = [{ fixed = "1.12.0" }]
# warm = true
# workaround = "Start the child with the spawn context."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Unable to handle autograd's threading in combination with fork"
# ///
"""The first backward pass marks the process as having autograd threads, even on a CPU where none
are started. A child forked after that inherits the mark, and its engine refuses to run.
Fixed builds set the mark only when they start a device thread, as they still do with a GPU.
"""

import multiprocessing
import sys
import time

import torch


def train():
    weight = torch.zeros(3, requires_grad=True)
    (weight * 2).sum().backward()
    time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.


if __name__ == "__main__":
    train()
    context = multiprocessing.get_context("spawn" if "--workaround" in sys.argv else "fork")
    child = context.Process(target=train)
    child.start()
    child.join()
    sys.exit(child.exitcode)
