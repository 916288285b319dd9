import torch
def test_fine(): pass
def test_work(): torch.work()
