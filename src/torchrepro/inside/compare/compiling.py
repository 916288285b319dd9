"""Compiled functions, which are seen only from outside."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import torch

from .usage import Usage

Function = Callable[..., Any]
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None)


def is_compiling() -> bool:
    """Dynamo takes this for True in the code that it traces."""
    if _is_compiling is not None:
        return bool(_is_compiling())
    return "torch._dynamo" in sys.modules and bool(torch._dynamo.is_compiling())


def replaced(original: Function, handle: Function) -> Function:
    """Make a function that calls `handle(original, arguments, keywords)`, unless it is traced."""

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return original(*arguments, **keywords)
        return handle(original, arguments, keywords)

    vars(wrapper)["__prepare_scriptable__"] = lambda: original  # TorchScript compiles that one
    return wrapper


def around_compiled(handler_for: Callable[[Any], Function]) -> None:
    """Pass each call of what `torch.compile` gives to the handler for the original."""

    def compile_and_wrap(compile: Function, arguments: Any, keywords: Any) -> Any:
        compiled = compile(*arguments, **keywords)
        model = arguments[0] if arguments else keywords.get("model")
        if model is None or compiled is model or isinstance(compiled, type):
            return compiled  # a decorator comes here again, with the model
        if isinstance(compiled, torch.nn.Module):
            compiled.forward = replaced(compiled.forward, handler_for(model))
            return compiled
        return replaced(compiled, handler_for(model))

    torch.compile = replaced(torch.compile, compile_and_wrap)


def count_as_startup(usage: Usage) -> None:
    """A call in which Dynamo compiles something is start-up, and no work."""

    def frames_compiled() -> int:
        return int(sys.modules["torch._dynamo.utils"].counters["frames"]["total"])

    def call(compiled: Function, arguments: Any, keywords: Any) -> Any:
        before, mark = frames_compiled(), usage.mark()
        result = compiled(*arguments, **keywords)
        if frames_compiled() != before:
            usage.was_starting_since(mark)
        return result

    around_compiled(lambda _: call)
