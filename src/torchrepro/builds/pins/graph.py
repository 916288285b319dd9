"""Following dependencies."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(roots: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """List the roots, what they need, what that needs, and so on, each of them once."""
    reached: dict[Node, None] = {}
    pending = deque(roots)
    while pending:
        if (node := pending.popleft()) not in reached:
            reached[node] = None
            pending += needs(node)
    return list(reached)
