# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Backward through grid_sample segfaults on a NaN or an infinity in the grid"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/24823"]
# own-trigger = true
# triggers = [
#     "torch.nn.functional.grid_sample(padding_mode/3=reflection)",
#     ".backward() | torch.autograd() | torch.func() | torch.optim()",
# ]
# only-if = "the grid is on the CPU and is not finite, as after training has diverged"
# affected = [{}]
# warm = true
# workaround = "Replace what is not finite in the grid, as torch.nan_to_num does."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["backward"]
# ///
"""The report is of the forward pass, which now survives such a grid. Inferred: with reflection, the
backward kernel still turns the NaN into an offset, and reads the image there.
"""

import sys
import time

import torch

grid = torch.zeros(1, 1, 8, 2)
grid[0, 0, 0] = float("nan")
if "--workaround" in sys.argv:
    grid[~grid.isfinite()] = 0
warped = torch.nn.functional.grid_sample(
    torch.ones(1, 1, 4, 4), grid.requires_grad_(), padding_mode="reflection", align_corners=False
)
warped.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
