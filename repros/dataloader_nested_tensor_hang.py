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
# python = ["_try_get_data"]
# ///
"""Sending a tensor between processes asks for its sizes, which a nested tensor does not have. The
error is raised in the worker's queue feeder thread, which prints it and drops the batch. The
worker stays alive, so the main process goes on waiting for that batch.
"""

import sys

import torch
from torch.utils.data import DataLoader

sequences = [torch.zeros(length) for length in (1, 4)]
if "--workaround" in sys.argv:
    loader = DataLoader(sequences, batch_size=2, num_workers=1, collate_fn=list)
    batches = [torch.nested.nested_tensor(batch) for batch in loader]
else:
    nest = torch.nested.nested_tensor
    batches = list(DataLoader(sequences, batch_size=2, num_workers=1, collate_fn=nest))
assert len(batches) == 1
