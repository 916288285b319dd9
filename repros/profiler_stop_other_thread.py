# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Stopping a profiler from another thread crashes the process"
# area = "profiler"
# reports = ["https://github.com/vllm-project/vllm-ascend/issues/14974"]
# same-cause-as = "profiler_never_stopped"
# user-error = true
# timeout = 8
# needs.api = ["torch.profiler.profile.start"]
# triggers = [
#     """.start(self=torch.profiler.profile)
#        | .__enter__(self=torch.profiler.profile/torch.autograd.profiler.profile)""",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in file",
# ]
# affected = [{ introduced = "1.13.0", python = "<3.15" }]
# warm = true
# workaround = "Call start() and stop() on the same thread."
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
"""A profiler's state belongs to the thread that started it, so stop() on another thread does not
remove it. Its Python tracer is then destroyed after the interpreter has gone. Servers get here
by handing start and stop requests to a thread pool.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch.profiler import ProfilerActivity, profile

profiler = profile(activities=[ProfilerActivity.CPU], with_stack=True)
profiler.start()
torch.zeros(2, 3) + 1
if "--workaround" in sys.argv:
    profiler.stop()
else:
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(profiler.stop).result()
        except RuntimeError as error:
            if not any(words in str(error) for words in ("not running", "Expected debug info")):
                raise
            print("refused:", error)
