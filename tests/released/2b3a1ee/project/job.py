import torch
unused = 1
torch.work()
