"""A small training job. It runs on torch 2.3.1, and segfaults on 2.4.0.

job.log is what `python -X faulthandler job.py` printed there, with its folders shortened.
"""

import platform

import torch
from torch import nn
from torch.profiler import profile


def train_step(model, optimizer, batch):
    with profile() as step:
        loss = model(batch).square().mean()
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item(), len(step.events())


def main():
    print("PyTorch version:", torch.__version__)
    print("Python version:", platform.python_version(), flush=True)
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = torch.randn(3, 4, 8)
    print("warm-up:", train_step(model, optimizer, batches[0]), flush=True)
    try:
        with profile(with_stack=True):
            for batch in batches:
                print(train_step(model, optimizer, batch), flush=True)
    except RuntimeError as error:
        print("no trace:", error)


if __name__ == "__main__":
    main()
