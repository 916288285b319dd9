# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Opening a profiler inside another one segfaults"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/issues/155146"]
# user-error = true
# needs.api = ["torch.profiler.profile"]
# triggers = ["torch.profiler.profile() | torch.autograd.profiler.profile()"]
# affected = [{ introduced = "2.4.0", fixed = "2.8.0" }]
# warm = true
# workaround = "Run one profiler, and mark inner regions with record_function."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["prepare_trace"]
# ///
"""A thread has one profiler state, and there is one Kineto session for the process. Entering a
second profiler prepares a new trace before anything checks that one is already running, and
affected builds crash there instead of refusing.
"""

import sys

import torch
from torch.autograd.profiler import record_function
from torch.profiler import ProfilerActivity, profile

options = {"activities": [ProfilerActivity.CPU], "record_shapes": True, "with_stack": True}
try:
    with profile(**options):
        with record_function("inner") if "--workaround" in sys.argv else profile(**options):
            torch.zeros(2, 3) + 1
except RuntimeError as error:
    if not any(text in str(error) for text in ("already enabled", "not running")):
        raise
    print("refused:", error)
