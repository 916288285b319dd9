# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Saving a TorchScript module to a full disk aborts instead of raising"
# area = "serialization"
# reports = ["https://github.com/pytorch/pytorch/issues/156955"]
# fixes = ["https://github.com/pytorch/pytorch/pull/175248"]
# needs.api = ["torch.jit.script"]
# triggers = [
#     """torch.jit.save(f/1!=io.BytesIO)
#        | .save(self=torch.jit.freeze/torch.jit.script/torch.jit.trace/torch.jit.trace_module/torch.jit.load)""",
# ]
# only-if = "a write fails, as on a full disk"
# affected = [{}]
# masked = [{ introduced = "2.9.0", fixed = "2.10.0", python = ">=3.14", by = "torch.jit.script raises" }]
# warm = true
# workaround = "Save to an io.BytesIO and write its bytes to the file from Python."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "terminate called after throwing"
# python = ["torch.jit.save"]
# ///
"""A failed write throws, and the archive writer's destructor then tries to finish the file and
throws again. C++ terminates the process, so no except clause can save the job.
Writes to /dev/full fail as they do on a full disk.
"""

import io
import sys

import torch

module = torch.jit.script(torch.nn.Linear(128, 128))
try:
    if "--workaround" in sys.argv:
        buffer = io.BytesIO()
        torch.jit.save(module, buffer)
        with open("/dev/full", "wb") as file:
            file.write(buffer.getvalue())
    else:
        torch.jit.save(module, "/dev/full")
except (OSError, RuntimeError) as error:
    if "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
