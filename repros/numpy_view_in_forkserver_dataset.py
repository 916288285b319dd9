# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A dataset that holds a tensor and its NumPy view segfaults under forkserver"
# area = "dataloader"
# reports = ["https://github.com/pytorch/pytorch/issues/51849"]
# own-trigger = true
# triggers = [
#     "<attribute>(0 from .numpy without .copy/.astype/.tolist/numpy.array/torch)",
#     "torch.utils.data.Dataset | torch.utils.data.IterableDataset in class",
#     "torch.utils.data.DataLoader(num_workers/5, <start>!=fork)",
#     "not .share_memory_() in class",
# ]
# only-if = "the dataset holds the tensor as well"
# affected = [{}]
# timeout = 60
# warm = true
# workaround = "Call share_memory_() on the tensor before taking its NumPy view, or copy the view."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["dump"]
# ///
"""Sending a tensor to another process moves its data to shared memory and frees the old block,
although an array from numpy() still points there. Under fork nothing is sent, but forkserver, the
default from Python 3.14 on, pickles the dataset. The report saw the array's values change. Here
the block is large enough to go back to the kernel, so reading it is a segfault.
"""

import sys

import torch
from torch.utils.data import DataLoader, Dataset


class Images(Dataset):
    def __init__(self):
        self.pixels = torch.empty(36, 1024, 1024, dtype=torch.uint8)
        if "--workaround" in sys.argv:
            self.pixels.share_memory_()
        self.preview = self.pixels.numpy()[18, :8, :8]

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return int(self.preview.max())


if __name__ == "__main__":
    list(DataLoader(Images(), num_workers=1, multiprocessing_context="forkserver"))
