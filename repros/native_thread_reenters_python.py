# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A native thread that imported torch segfaults when it enters Python again"
# area = "threading"
# reports = ["https://github.com/pytorch/pytorch/issues/150548"]
# own-trigger = true
# triggers = ["ctypes.CFUNCTYPE() | cffi.FFI()", "not import torch earlier"]
# only-if = "torch is first imported on a thread that Python did not start"
# affected = [{ introduced = "2.6.0", fixed = "2.13.0" }]
# workaround = "Import torch on the main thread first."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# python = ["second_visit"]
# ///
"""A thread that Python did not start gets a new thread state each time it enters the interpreter.
The report's C program imports torch during one such visit and makes a tensor during the next, and
crashes in pybind11's gil_scoped_acquire. It is inferred that pybind11 kept the first thread state,
which has been freed. Here a thread's start routine and its key destructor are the two visits.
"""

import ctypes
import sys

if "--workaround" in sys.argv:
    import torch  # noqa: F401

libc = ctypes.CDLL(None)
key, thread = ctypes.c_uint(), ctypes.c_ulong()
made = []


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def first_visit(_):
    import torch  # noqa: F401

    libc.pthread_setspecific(key, ctypes.c_void_p(1))


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def second_visit(_):
    import torch

    made.append(torch.tensor([[1, 2], [3, 4]]).tolist())


libc.pthread_key_create(ctypes.byref(key), second_visit)
libc.pthread_create(ctypes.byref(thread), None, first_visit, None)
libc.pthread_join(thread, None)
assert made == [[[1, 2], [3, 4]]]
