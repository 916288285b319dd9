"""A few steps of training resnet18. An argument gives their number."""

import sys

import timm
import torch
import torch.nn.functional as F

torch.manual_seed(0)
model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10).train()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
images, labels = torch.randn(8, 3, 96, 96), torch.randint(10, (8,))
for step in range(int(sys.argv[1]) if sys.argv[1:] else 4):
    loss = F.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.4f}")
torch.save(model.state_dict(), "resnet.pt")
