# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An LSTM on a packed sequence segfaults if its cell state has too few layers"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/173946",
#     "https://github.com/pytorch/pytorch/pull/193911",
# ]
# user-error = true
# own-trigger = true
# triggers = [
#     ".__call__(self=torch.nn.LSTM, hx/1)",
#     "torch.nn.utils.rnn.pack_sequence() | torch.nn.utils.rnn.pack_padded_sequence() in file",
# ]
# affected = [{ introduced = "2.1.0" }]
# warm = true
# workaround = "Give both states one entry for each layer."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["forward"]
# ///
"""By the proposed fix, the kernel counts the layers of the hidden state and reads as many from the
cell state, past the end of a vector. The report calls the operator directly. nn.LSTM reaches it
too, since it leaves the states that come with a packed sequence unchecked.
"""

import sys

import torch

layers = 64
lstm = torch.nn.LSTM(4, 4, layers)
batch = torch.nn.utils.rnn.pack_sequence([torch.ones(3, 4), torch.ones(2, 4)])
hidden = torch.zeros(layers, 2, 4)
cell = torch.zeros(layers if "--workaround" in sys.argv else 1, 2, 4)
try:
    lstm(batch, (hidden, cell))
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("Expected", "layers")
    ):
        raise
    print("refused:", error)
