# /// script
# dependencies = ["torch", "ninja"]
#
# [tool.torchrepro]
# title = "A static C++ owner destroys the NCCL group after main has returned"
# area = "distributed"
# reports = ["https://github.com/NVIDIA/Fuser/issues/1820"]
# own-trigger = true
# backends = ["nccl"]
# rehearsal-backend = "gloo"
# needs.api = ["torch._C._distributed_c10d.Backend"]
# needs.programs = ["c++", "ninja"]
# triggers = [
#     "torch.utils.cpp_extension() | torch.ops.load_library()",
#     "torch.distributed.init_process_group(backend/0!=gloo)",
# ]
# only-if = "the extension keeps the group in a static variable"
# unconfirmed = true
# timeout = 90
# prepare = true
# workaround = "Release the C++ owner and call destroy_process_group() before exit."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "exit"
# native = ["ProcessGroupNCCL"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "exit"
# native = ["ProcessGroupNCCL"]
# ///
"""A C++ object with static lifetime owns the process group.

Its destructor runs after main has returned. The report's stack has SIGSEGV in ~CUDAEvent,
under ~ProcessGroupNCCL, and some of its runs hung instead. The holder is ours, modelled on
the report's, and has not been seen to fail.
One rank runs on each GPU. `--backend gloo` rehearses everything but NCCL on a CPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile

import torch
import torch.distributed as dist
from torch.utils.cpp_extension import load_inline

HOLDER = """
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
static c10::intrusive_ptr<c10d::ProcessGroup> held;
void hold(c10::intrusive_ptr<c10d::ProcessGroup> group) { held = group; }
void release() { held.reset(); }
"""

parser = argparse.ArgumentParser()
parser.add_argument("--backend", default="nccl")
parser.add_argument("--workaround", action="store_true")
parser.add_argument("--prepare", action="store_true", help="only compile")
options = parser.parse_args()
on_gpu = options.backend == "nccl"
ranks = torch.cuda.device_count() if on_gpu else 2
if not ranks:
    print("needs a GPU")
    sys.exit(77)

holder = load_inline("group_holder", HOLDER, functions=["hold", "release"])
if options.prepare:
    sys.exit()
if "RANK" not in os.environ:
    shared = dict(os.environ, STORE=os.path.join(tempfile.mkdtemp(), "store"))
    command = [sys.executable, *sys.argv]
    peers = [subprocess.Popen(command, env=dict(shared, RANK=str(rank))) for rank in range(ranks)]
    sys.exit(any([peer.wait() for peer in peers]))  # noqa: C419 (wait for all of them)

rank = int(os.environ["RANK"])
if on_gpu:
    torch.cuda.set_device(rank)
rendezvous = "file://" + os.environ["STORE"]
dist.init_process_group(options.backend, init_method=rendezvous, rank=rank, world_size=ranks)
holder.hold(dist.group.WORLD)
total = torch.ones(1024, device="cuda" if on_gpu else "cpu")
# From torch 2.8, a blocking call does not record the event that the group keeps for its stream.
dist.all_reduce(total, async_op=True).wait()
if options.workaround:
    holder.release()
    dist.destroy_process_group()
