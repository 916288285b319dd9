"""A model whose gates start at exactly 0. It learns on torch 2.8.0, and not on 2.16.0."""

import torch
from torch import nn

torch.manual_seed(0)
features = torch.randn(512, 6)
wanted = features.tanh().sum(1, keepdim=True)
model = nn.Sequential(nn.Linear(6, 24), nn.SiLU(), nn.Linear(24, 1))
gates = nn.Parameter(torch.zeros(6))
optimizer = torch.optim.Adam([gates, *model.parameters()], lr=0.02)
for _ in range(150):
    error = model(features * gates.clamp(min=0)) - wanted
    optimizer.zero_grad()
    error.square().mean().backward()
    optimizer.step()
print(f"error {error.abs().mean():.2f}")
