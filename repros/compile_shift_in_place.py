# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A compiled x[1:] = x[:-1].clone() copies the first row into every row"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/issues/197829"]
# needs.api = ["torch.compile"]
# needs.compiler = true
# timeout = 120
# slow = true
# triggers = [
#     ".clone(self from <parameter>)",
#     "torch.compile(backend!=eager/aot_eager/cudagraphs, not disable) in file",
# ]
# only-if = "compiled code writes the clone of a slice back to an overlapping slice"
# affected = [{ introduced = "2.3.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Return the shifted tensor, and copy it back outside the compiled function."
#
# [[tool.torchrepro.signatures]]
# outcome = "wrong-result"
# phase = "run"
# message = "the shifted rows start with"
# ///
"""Inductor removes the clone as needless, and writes in place. Its kernel then reads rows that it has
already overwritten. A sliding window, such as a cache of keys, is moved in this way.
"""

import importlib
import os
import sys

import torch


def shift(window):
    window[1:] = window[:-1].clone()
    return window


def shifted(window):
    return torch.cat([window[:1], window[:-1]])


os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
try:
    compiled = torch.compile(shifted if "--workaround" in sys.argv else shift)
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)

# Only for speed: one small kernel needs no probes for vector units and no precompiled headers.
config = importlib.import_module("torch._inductor.config")
for section, name in ((config.cpp, "vec_isa_ok"), (config, "cpp_cache_precompile_headers")):
    if hasattr(section, name):
        setattr(section, name, False)

window = torch.arange(4.0).repeat_interleave(32).reshape(4, 32)
window.copy_(compiled(window))
got, right = window[:, 0].tolist(), [0, 0, 1, 2]
assert got == right, f"the shifted rows start with {got}, not {right}"
