# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A second set_num_interop_threads aborts instead of raising"
# area = "threading"
# reports = ["https://github.com/pytorch/pytorch/issues/87960", "https://github.com/MIC-DKFZ/nnUNet/issues/1451"]
# user-error = true
# triggers = ["torch.set_num_interop_threads()", "not torch.get_num_interop_threads() in function"]
# affected = [{ fixed = "2.1.2" }]
# warm = true
# workaround = "Call it only if get_num_interop_threads() differs from the number that you want."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "cannot set number of interop threads"
# ///
"""The size of the inter-op pool can be set once. The check throws a C++ exception, which the binding
does not turn into a Python one, so no `except` can catch it. A library that sets the number each
time it is called ends the process on its second call.
"""

import sys

import torch

try:
    for _ in range(2):
        if "--workaround" not in sys.argv or torch.get_num_interop_threads() != 3:
            torch.set_num_interop_threads(3)
except RuntimeError as error:
    if "cannot set number of interop threads" not in str(error):
        raise
    print("refused:", error)
