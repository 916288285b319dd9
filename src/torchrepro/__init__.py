"""Reproduce PyTorch's native crashes on real builds. Programs use `torchrepro.api`."""

from torchrepro import _moved

_moved.install()
