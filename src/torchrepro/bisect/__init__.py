"""Finds the adjacent builds at which a failure came or went."""

from torchrepro.bisect.driver import Bisection

__all__ = ["Bisection"]
