# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A daemon thread inside a tensor op aborts the process at exit"
# area = "threading"
# reports = ["https://github.com/pytorch/pytorch/issues/38228"]
# triggers = [
#     "threading.Thread(daemon) | .setDaemon(0)",
#     "torch() in file",
#     "not .join(self from threading.Thread) in file",
# ]
# only-if = "the thread is inside a tensor op when the program ends"
# affected = [{ python = "<3.13.8" }]
# race = true
# warm = true
# workaround = "Stop and join every thread that uses torch before the interpreter exits."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "exit"
# message = "terminate called without an active exception"
# native = ["THPVariable_add_"]
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "exit"
# native = ["_PyTrash_begin"]
# ///
"""An op releases the GIL and takes it back in a C++ destructor. Once the interpreter is finalizing,
CPython ends any other thread that asks for the GIL with pthread_exit. That unwinds through the
destructor, which may not throw, so the process aborts.

From Python 3.13.8 on, CPython parks such a thread instead of ending it.
"""

import sys
import threading

import torch

running = threading.Event()
stop = threading.Event()


def prefetch():
    batch = torch.zeros(1000)
    while not stop.is_set():
        batch.add_(1)
        running.set()


thread = threading.Thread(target=prefetch, daemon=True)
thread.start()
running.wait()
if "--workaround" in sys.argv:
    stop.set()
    thread.join()
