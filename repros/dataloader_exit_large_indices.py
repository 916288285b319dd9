# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A live DataLoader iterator with large batches hangs the process at exit"
# area = "dataloader"
# reports = ["https://github.com/pytorch/pytorch/issues/48666"]
# fixes = ["https://github.com/pytorch/pytorch/pull/48669"]
# timeout = 5
# triggers = ["torch.utils.data.DataLoader(num_workers/5)"]
# only-if = "a loader with batches of many thousands is left unfinished at exit"
# affected = [{ fixed = "1.8.0" }]
# warm = true
# workaround = "Delete the iterator before the script ends."
# parameters.batch_size = { min = 1, max = 100000 }
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "exit"
# python = ["_finalize_join"]
# ///
"""At exit, multiprocessing terminates the worker and then joins the thread that feeds it indices.
If the indices still queued are more than a pipe holds, that thread is blocked in a write that
nobody will read. The iterator's own cleanup would prevent this, but it runs later.
"""

import argparse
import time

from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=50000)
parser.add_argument("--workaround", action="store_true")
args = parser.parse_args()


def collate(samples):
    if samples[0] > 0:
        time.sleep(0.5)  # Keep the worker busy, so that the third batch stays in the pipe.
    return len(samples)


if __name__ == "__main__":
    loader = DataLoader(
        range(args.batch_size * 8),
        args.batch_size,
        num_workers=1,
        collate_fn=collate,
        multiprocessing_context="fork",
    )
    batches = iter(loader)
    next(batches)
    if args.workaround:
        del batches
