# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Arithmetic segfaults on a complex128 tensor that frombuffer left misaligned"
# area = "interop"
# reports = ["https://github.com/pytorch/pytorch/issues/190043"]
# needs.api = ["torch.frombuffer"]
# needs.cpu = ["avx2"]
# triggers = ["torch.frombuffer(dtype from torch.complex128/torch.cdouble)"]
# only-if = "the data does not start at a multiple of 16 bytes"
# affected = [{ introduced = "1.13.0", fixed = "2.16.0" }]
# warm = true
# workaround = "Copy the payload into a buffer of its own, so that it starts at offset 0."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["signal + signal"]
# ///
"""frombuffer takes any offset in bytes and does not check the alignment of the result, as the report
says. The inferred cause of the fault is a load instruction that needs a complex128 to lie on a
multiple of 16 bytes. The data here follows an 8-byte header.
"""

import os
import sys

import torch

os.environ["ATEN_CPU_CAPABILITY"] = "avx2"  # The same kernel on every machine.
message = bytearray(8 + 3 * 16)
buffer, offset = (message[8:], 0) if "--workaround" in sys.argv else (message, 8)
try:
    signal = torch.frombuffer(buffer, dtype=torch.complex128, offset=offset)
except ValueError as error:
    if "align" not in str(error):
        raise
    print("refused:", error)
else:
    signal + signal
