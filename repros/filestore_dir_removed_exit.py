# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Destroying a process group hangs if its rendezvous folder is gone"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/31467"]
# fixes = ["https://github.com/pytorch/pytorch/pull/68603"]
# timeout = 4
# needs.backend = "gloo"
# triggers = [
#     """torch.distributed.FileStore()
#        | torch.distributed.init_process_group(init_method/1 from tempfile)""",
#     "tempfile.TemporaryDirectory() | shutil.rmtree() in file",
# ]
# only-if = "the folder goes before the group does"
# affected = [{ fixed = "1.11.0" }]
# warm = true
# workaround = "Destroy the process group before removing the folder."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["destroy_process_group"]
# ///
"""FileStore's destructor reopens its file to count itself out. When the folder has been removed,
it takes the failed open for a file that is yet to appear, and retries for the store's timeout.
"""

import os
import shutil
import sys
import tempfile

import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
folder = tempfile.mkdtemp()
dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=0, world_size=1)
if "--workaround" in sys.argv:
    dist.destroy_process_group()
    shutil.rmtree(folder)
else:
    shutil.rmtree(folder)
    dist.destroy_process_group()
