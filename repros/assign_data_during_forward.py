# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Assigning to .data deadlocks with a forward pass on another thread"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/pull/167564"]
# own-trigger = true
# triggers = ["threading.Thread | concurrent.futures.ThreadPoolExecutor"]
# affected = [{ introduced = "2.10.0" }]
# timeout = 6
# race = true
# warm = true
# workaround = "Copy into the parameter under no_grad instead of replacing its data."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# python = ["weight.data"]
# ///
"""The change that is cited, which reports no deadlock itself, makes C++ take a reference to a
tensor's Python object when it becomes the tensor's second owner. That needs the GIL. Inferred: a
forward pass does so while it holds the parameter's autograd mutex, to create the gradient
accumulator. The setter of .data waits for the same mutex without releasing the GIL.
"""

import sys
import threading
import time

import torch

weight = torch.ones(5, requires_grad=True)
update = torch.zeros(5)
end = time.monotonic() + 1


def serve():
    while time.monotonic() < end:
        weight * 2


sys.setswitchinterval(1e-5)
thread = threading.Thread(target=serve)
thread.start()
while time.monotonic() < end:
    if "--workaround" in sys.argv:
        with torch.no_grad():
            weight.copy_(update)
    else:
        weight.data = update
thread.join()
