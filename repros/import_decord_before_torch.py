# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Importing torch after decord crashes"
# area = "import"
# reports = ["https://github.com/dmlc/decord/issues/263", "https://github.com/pytorch/pytorch/issues/101152", "https://github.com/pytorch/pytorch/issues/102360"]
# needs.packages = ["decord"]
# slow = true
# triggers = ["import decord | import tensorflow", "not import torch earlier"]
# only-if = "torch has not been imported yet"
# affected = [{ introduced = "1.8.0", fixed = "1.9.0" }, { introduced = "2.0.0", fixed = "2.1.0" }]
# workaround = "Import torch first."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "import"
# message = "random_device could not be read"
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["torch.ones(2)"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "random_device could not be read"
# ///
"""A static initializer in torch's profiler uses std::random_device. The reports about TensorFlow 2.12
trace the failure to that call, which ends up reading standard input: it waits on a terminal, and
throws at end of file. decord loads its library globally, and that exports an old libstdc++'s
random_device::_M_init alone. So one libstdc++ sets the object up and another reads it; it is inferred
that this leaves its file descriptor at 0. On torch 1.8 the import passes and the first operator
segfaults or raises, which no report describes.
"""

import sys

if "--workaround" in sys.argv:
    import torch

import decord  # noqa: F401
import torch

print(torch.ones(2))
