# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Saving a checkpoint over the file it was memory-mapped from is a bus error"
# area = "serialization"
# reports = ["https://github.com/meta-pytorch/torchtune/issues/1018"]
# triggers = [
#     "torch.load(mmap)",
#     "torch.save() in program",
#     "not os.replace() | os.rename() in file",
# ]
# only-if = "it saves to the path that it loaded"
# affected = [{}]
# masked = [{ introduced = "2.5.0", fixed = "2.6.0", python = "==3.13.0", by = "torch.save raises" }]
# warm = true
# workaround = "Save to another path and os.replace it over the old file, or load without mmap."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGBUS"
# phase = "run"
# python = ["write_record"]
# ///
"""A job resumes with mmap=True and later saves to the same path, as in the report. The loaded
tensors are still pages of that file. torch.save truncates the file before it reads them, so the
process dies and the only checkpoint is lost with it.
"""

import inspect
import os
import sys
import tempfile

import torch

if "mmap" not in inspect.signature(torch.load).parameters:
    print("this torch has no torch.load(mmap=)")
    sys.exit(77)

path = os.path.join(tempfile.mkdtemp(), "last.pt")
torch.save({"epoch": 0, "exp_avg": torch.ones(30_000)}, path)
resumed = torch.load(path, mmap=True, weights_only=True)
resumed["epoch"] = 1
if "--workaround" in sys.argv:
    torch.save(resumed, path + ".new")
    os.replace(path + ".new", path)
else:
    torch.save(resumed, path)
