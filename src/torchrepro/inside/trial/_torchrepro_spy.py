"""Reports the values of a script's expressions, as source code. `reduce` makes it call `saw`."""

import json
import os
import sys
from typing import Any

_LONGEST = 70
_seen: "set[str]" = set()


def saw(key: str, value: Any) -> Any:
    if key not in _seen:
        _seen.add(key)
        try:
            source = _source_of(value)
        except Exception:  # its own methods may do anything
            return value
        if len(source) <= _LONGEST:
            with open(os.environ["TORCHREPRO_ARTIFACTS"] + "/values", "a") as file:
                file.write(json.dumps([key, source]) + "\n")
    return value


def _source_of(value: Any) -> str:
    """A tensor's elements are never read, since that could be the crash."""
    kind, torch = type(value), sys.modules["torch"]
    if value is None or kind in (bool, int, str, bytes) or (kind is float and abs(value) < 1e300):
        return repr(value)
    if kind in (list, tuple) and len(value) <= 4:
        items = ", ".join(map(_source_of, value))
        return f"[{items}]" if kind is list else f"({items},)" if len(value) == 1 else f"({items})"
    if kind.__module__ == "__main__" and hasattr(kind, "__getitem__"):  # a data set
        return f"range({len(value)})"
    if isinstance(value, torch.dtype):
        return repr(value)
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
        raise TypeError
    words = [str(size) for size in value.shape] or ["()"]
    if value.dtype != torch.float32:
        words.append(f"dtype={value.dtype}")
    if value.device.type != "cpu":
        words.append(f"device='{value.device.type}'")
    if value.requires_grad:
        words.append("requires_grad=True")
    maker = "ones" if value.dtype.is_floating_point else "zeros"  # zero is a valid index
    return f"torch.{maker}({', '.join(words)})"
