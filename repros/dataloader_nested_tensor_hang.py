# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A DataLoader waits for ever when a worker returns a nested tensor"
# area = "dataloader"
# reports = ["https://github.com/pytorch/pytorch/issues/110161"]
# fixes = ["https://github.com/pytorch/pytorch/pull/110292"]
# timeout = 4
# needs.api = ["torch.nested.nested_tensor"]
# triggers = [
#     "torch.utils.data.DataLoader(num_workers/5)",
#     "torch.nested.nested_tensor | torch.nested.as_nested_tensor",
# ]
# only-if = "a worker returns the nested tensor"
# affected = [{ fixed = "2.2.0" }]
# warm = true
# workaround = "Return a list of tensors from the worker and nest them in the main process."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "NestedTensorImpl doesn't support (sizes|strides)"
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# message = "NestedTensorImpl doesn't support (sizes|strides)"
# python = ["_try_get_data"]
# ///
"""Sending a tensor between processes asks for its sizes, which a nested tensor does not have. The
error is raised in the worker's queue feeder thread, which prints it and drops the batch. The
worker stays alive, so the main process goes on waiting for that batch.
"""

import sys

import torch
from torch.utils.data import DataLoader


def load(collate):
    sequences = [torch.zeros(length) for length in (1, 4)]
    return DataLoader(
        sequences, batch_size=2, num_workers=1, collate_fn=collate, multiprocessing_context="fork"
    )


if __name__ == "__main__":
    if "--workaround" in sys.argv:
        batches = [torch.nested.nested_tensor(batch) for batch in load(list)]
    else:
        batches = list(load(torch.nested.nested_tensor))
    assert len(batches) == 1
