# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Resetting the compiler while other threads call a compiled function segfaults"
# area = "compile"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/196394",
#   "https://github.com/pytorch/pytorch/pull/195355",
# ]
# own-trigger = true
# needs.api = ["torch.compile", "torch.compiler.reset"]
# timeout = 60
# triggers = [
#   "torch.compile",
#   "torch.compiler.reset | torch._dynamo.reset",
#   "threading | concurrent.futures",
# ]
# affected = [{ introduced = "2.1.0", fixed = "2.15.0" }]
# race = true
# warm = true
# workaround = "Hold one lock around the calls and around the reset."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGBUS", "SIGABRT"]
# phase = "run"
# python = ["compiled(values)"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^TypeError: bad argument type for built-in operation"
# python = ["compiled(values)"]
# ///
"""Dynamo's frame hook holds plain pointers into a function's cache while it checks guards and while
it waits to compile. Both let other threads run, and a reset on one of those frees the cache.
"""

import contextlib
import sys
import threading
import time

import torch

try:
    compiled = torch.compile(lambda values: values + 1, backend="eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

lock = threading.Lock() if "--workaround" in sys.argv else contextlib.nullcontext()
done = threading.Event()


def serve():
    values = torch.ones(2)
    while not done.is_set():
        with lock:
            compiled(values)
        time.sleep(0)


compiled(torch.ones(2))
sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=serve) for _ in range(3)]
for thread in threads:
    thread.start()
try:
    for _ in range(30):
        time.sleep(0.02)
        with lock:
            torch.compiler.reset()
finally:
    done.set()
    for thread in threads:
        thread.join()
