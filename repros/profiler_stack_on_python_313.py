# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Profiling a module with with_stack segfaults on Python 3.13"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/issues/148273", "https://github.com/pytorch/pytorch/issues/144094"]
# fixes = ["https://github.com/pytorch/pytorch/pull/153848"]
# needs.api = ["torch.profiler.profile"]
# triggers = ["torch.profiler.profile(with_stack) | torch.autograd.profiler.profile(with_stack)"]
# affected = [{ introduced = "2.5.0", fixed = "2.7.1", python = ">=3.13" }]
# workaround = "Profile without with_stack, or use Python 3.12."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# native = ["PythonTracer::recordPyCall"]
# ///
"""The Python tracer looks up `self` among a module call's locals, taking them for a dict.

Since Python 3.13 they are a proxy object, so the lookup gives null, which was then used unchecked.
"""

import sys

import torch
from torch.profiler import ProfilerActivity, profile

layer = torch.nn.Linear(2, 2)
with profile(activities=[ProfilerActivity.CPU], with_stack="--workaround" not in sys.argv):
    layer(torch.ones(2))
