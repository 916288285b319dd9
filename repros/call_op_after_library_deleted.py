# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Calling a custom op after its Library was collected reads freed memory"
# area = "custom-ops"
# reports = ["https://github.com/pytorch/pytorch/issues/98537"]
# fixes = ["https://github.com/pytorch/pytorch/pull/181785"]
# user-error = true
# needs.api = ["torch.library.Library"]
# triggers = ["torch.library.Library(kind/1!=IMPL)"]
# affected = [{ fixed = "2.13.0" }]
# race = true
# timeout = 8
# warm = true
# workaround = "Keep the Library object alive for as long as its ops are called."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["torch.ops.torchrepro.halve"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED"
# python = ["torch.ops.torchrepro.halve"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^(UnicodeDecodeError|MemoryError)"
# python = ["torch.ops.torchrepro.halve"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# native = ["getOpWithStack"]
# ///
"""Collecting a Library removes its operators from the dispatcher, but torch.ops keeps the handle
that it cached on first use. The next call follows that handle into the freed entry. What happens
depends on what is left there: a segfault, a hang, or an internal assert, at times with garbage in it.
"""

import gc
import sys

import torch
import torch.library


def register():
    library = torch.library.Library("torchrepro", "DEF")
    library.define("halve(Tensor values) -> Tensor")
    library.impl("halve", lambda values: values / 2, "CPU")
    torch.ops.torchrepro.halve(torch.ones(3))
    return library if "--workaround" in sys.argv else None


kept = register()
gc.collect()
try:
    torch.ops.torchrepro.halve(torch.ones(3))
except AttributeError as error:  # Fixed builds forget the op.
    print("refused:", error)
