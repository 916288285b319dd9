"""Reproduce PyTorch's native crashes on real builds. Programs use `torchrepro.api`."""
