# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A with_stack profiler that is never stopped crashes or hangs the exit"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/issues/156563"]
# user-error = true
# timeout = 8
# needs.api = ["torch.profiler.profile.start"]
# triggers = [
#     """.start(self=torch.profiler.profile)
#        | .__enter__(self=torch.profiler.profile/torch.autograd.profiler.profile)""",
#     "torch.profiler.profile(with_stack) | torch.autograd.profiler.profile(with_stack) in file",
# ]
# affected = [{ introduced = "1.13.0", fixed = "2.16.0" }]
# masked = [
#   { introduced = "2.5.0", fixed = "2.7.1", python = ">=3.13", by = "profiler_stack_on_python_313" },
# ]
# warm = true
# workaround = "Stop the profiler in a finally clause, or use it as a context manager."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "exit"
# native = ["~PythonTracer"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "exit"
# native = ["~PythonTracer"]
# ///
"""A running profiler's state is thread-local, so it is destroyed after the interpreter has gone.
With with_stack, that state includes a Python tracer, whose destructor takes the GIL and releases
Python objects. Any exception between start() and stop() leads here too.
"""

import sys

import torch
from torch.profiler import ProfilerActivity, profile

profiler = profile(
    activities=[ProfilerActivity.CPU], profile_memory=True, record_shapes=True, with_stack=True
)
profiler.start()
torch.nn.Linear(3, 3)(torch.ones(2, 3))
profiler.step()
if "--workaround" in sys.argv:
    profiler.stop()
