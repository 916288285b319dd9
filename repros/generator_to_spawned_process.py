# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A spawned process dies at startup when it is passed a torch.Generator"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/146828"]
# triggers = [
#     """<process>(<start>!=fork, * from torch.Generator without .get_state/torch)
#        | torch.utils.data.DataLoader(num_workers/5, <start>!=fork, dataset/0 from torch.Generator without .get_state/torch)""",
# ]
# affected = [{}]
# masked = [{ introduced = "2.5.0", fixed = "2.6.0", python = "==3.13.0", by = "torch.save raises" }]
# warm = true
# workaround = "Pass generator.get_state() and rebuild the generator in the child."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "unable to resize file .* to the right size"
# ///
"""Pickling a Generator puts its state in a temporary tensor, which is moved to shared memory and
sent as a file descriptor. The tensor is freed, and the descriptor closed, before the child is
started. The child then tries to map whatever has taken that descriptor's number.
"""

import multiprocessing
import pickle
import sys

import torch


def sample(generator):
    if torch.is_tensor(generator):
        state, generator = generator, torch.Generator()
        generator.set_state(state)
    torch.rand(3, generator=generator)


if __name__ == "__main__":
    generator = torch.Generator()
    try:
        pickle.dumps(generator)
    except TypeError:
        print("this torch has no way to pickle a Generator")
        sys.exit(77)
    argument = generator.get_state() if "--workaround" in sys.argv else generator
    child = multiprocessing.get_context("spawn").Process(target=sample, args=(argument,))
    child.start()
    child.join()
    sys.exit(child.exitcode)
