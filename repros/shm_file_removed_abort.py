# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Freeing a shared tensor aborts the process if its file in /dev/shm is gone"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/30225", "https://github.com/mlcommons/storage/issues/528"]
# own-trigger = true
# triggers = ["torch.multiprocessing.set_sharing_strategy(0!=file_descriptor)"]
# only-if = "something cleans /dev/shm while the job runs"
# affected = [{}]
# warm = true
# workaround = "Keep the default file_descriptor strategy, or stop whatever cleans /dev/shm (loginctl enable-linger)."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "could not unlink the shared memory file"
# ///
"""Under the file_system strategy the last owner of a shared tensor unlinks its file, from a
destructor, and throws if that fails. The second report traces the missing files to logind, which
clears a user's shared memory at logout. The script stands in for it and removes its own file.
"""

import glob
import os
import sys

import torch
import torch.multiprocessing

if "--workaround" not in sys.argv:
    torch.multiprocessing.set_sharing_strategy("file_system")
batch = torch.zeros(8).share_memory_()
with open("/proc/self/maps") as maps:
    mapped = maps.read().split()
for path in glob.glob(f"/dev/shm/torch_{os.getpid()}_*"):
    if path in mapped:
        os.remove(path)
del batch
