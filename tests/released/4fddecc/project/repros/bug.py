# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "work() reads through a null pointer"
# area = "ours"
# reports = ["https://example.org/1"]
# needs.api = ["torch.work"]
# affected = [{ introduced = "2.5.0", fixed = "2.6.0", python = ">=3.8" }]
# timeout = 20
# workaround = "Do not call it."
# parameters.n = { min = 1, max = 4 }
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# python = ["work"]
# ///
"""A stand-in failure."""

import sys

import torch

if "--workaround" not in sys.argv:
    torch.work()
