"""The name in torch that a failure suggests is gone, and what its message offers instead."""

import itertools
import re

from torchrepro.core.failures.signatures import raised_message, raising_frames
from torchrepro.core.results.frames import installed_name
from torchrepro.core.results.model import Attempt

_IN_TORCH = r"torch(?:\.\w+)*"
# How Python, torch, `mock.patch` and a failed assertion say that a name is missing.
_MISSING = {
    rf"^AttributeError: .*module '({_IN_TORCH})'.* attribute '(\w+)'": r"\1.\2",
    r"^AttributeError: .*'(?:Tensor|Parameter)' .*has no attribute '(\w+)'": r"torch.Tensor.\1",
    r"^AttributeError: '_OpNamespace' '(\w+)' .* attribute '(\w+)'": r"torch.ops.\1.\2",
    rf"^AttributeError: ({_IN_TORCH}) does not exist": r"\1",
    rf"^ImportError: cannot import name '(\w+)' from '({_IN_TORCH})'": r"\2.\1",
    r"^ModuleNotFoundError: No module named '(torch\.[\w.]+)'": r"\1",
    rf"where False = hasattr\(<module '({_IN_TORCH})'.*>, '(\w+)'\)": r"\1.\2",
    rf"""^assert hasattr\(({_IN_TORCH}), ["'](\w+)["']\)""": r"\1.\2",
}
_OFFERED = re.compile(
    rf"(?is)\b(?:in favou?r of|use|replaced (?:with|by))\b.{{0,40}}?({_IN_TORCH})"
)


def missing_name(failure: Attempt) -> str | None:
    """The name that an exception says torch does not have."""
    frames = raising_frames(failure)
    said = "\n".join([raised_message(failure), *(frame.source for frame in frames[:1])])
    for pattern, name in _MISSING.items() if failure.outcome == "exception" else ():
        if found := re.search(pattern, said, re.MULTILINE):
            return found.expand(name)
    return None


def suspected_name(failure: Attempt) -> str | None:
    """A missing name, or that of the function of torch that raised, which may be a mere stub."""
    return missing_name(failure) or _raising_function(failure)


def _raising_function(failure: Attempt) -> str | None:
    """By its public name: `_symeig` in torch/_linalg_utils.py is torch.symeig."""
    frame = next(iter(raising_frames(failure)), None)
    if failure.outcome != "exception" or not (frame and frame.source.startswith("raise ")):
        return None
    path = (installed_name(frame.file) or "").removesuffix(".py").split("/")
    if path[0] != "torch" or not re.fullmatch(r"_?[a-zA-Z]\w*", frame.function):
        return None
    public = itertools.takewhile(lambda part: part[0] != "_", path)
    owner = ["torch", "Tensor"] if path[1:] == ["_tensor"] else public
    return ".".join([*owner, frame.function.lstrip("_")])


def offered_instead(failure: Attempt, name: str) -> list[str]:
    """The names that the message recommends in place of this one."""
    offered = _OFFERED.findall(raised_message(failure))
    return [one for one in dict.fromkeys(offered) if one != name and one.startswith("torch.")]
