"""Reproduce PyTorch's native crashes on real builds."""
