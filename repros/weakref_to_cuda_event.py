# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A weak reference to a torch.cuda.Event outlives it and segfaults"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/pull/183403"]
# fixes = ["https://github.com/pytorch/pytorch/pull/183403"]
# own-trigger = true
# triggers = [
#     "torch.cuda.Event() | torch.cuda.Stream() | torch.cuda.current_stream()",
#     "weakref() | torch.compile() in file",
# ]
# only-if = "the weak reference or the compiled function outlives the event"
# affected = [{ introduced = "2.10.0", fixed = "2.13.0" }]
# warm = true
# workaround = "Drop the weak references before the events."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["references.clear()"]
# ///
"""torch.Event gained support for weak references, and clears them when it is freed. The CUDA subclass
has a deallocator of its own, which does not, so they go on pointing at freed memory. The report has
torch.compile hold one to a stream, which has the same fault. An event needs no GPU until it is
recorded. The script fills the freed memory, so that the stale pointers cannot pass for live ones.
"""

import sys
import weakref

import torch

try:
    events = [torch.cuda.Event() for _ in range(2000)]
except RuntimeError as error:
    if "dummy base class" not in str(error):
        raise
    print("this torch has no CUDA events")
    sys.exit(77)
references = [weakref.ref(event) for event in events]
if "--workaround" in sys.argv:
    references.clear()
del events
filler = [b"\xff" * size for size in range(16, 256, 8) for _ in range(2000)]
references.clear()
