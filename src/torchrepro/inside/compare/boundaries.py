"""The parts of torch that no single function stands for.

A layer's constructor, an initialiser, an optimiser's step and a saved file are each kept as one
call, so that a change in torch's Python code shows in a replay. Compiled code and schedules of the
learning rate are only followed.
"""

from __future__ import annotations

import functools
import inspect
import os
import shutil
import sys
import types
from typing import Any, Callable, Iterator

import torch

from . import run, sites
from .arguments import Arguments, key_of, tensors_in
from .compiling import Function, around_compiled, replaced
from .nudges import nudge, on_each_graph
from .recorder import Call, Recorder, is_being_traced
from .tally import short_hash
from .tensors import Unfit

_CONTAINERS = ("torch.nn.modules.module", "torch.nn.modules.container")
_WIDEST_SLICE = 6  # of a parameter, in each dimension
_STEPS = (1.0, -0.5, 0.25)  # the shares of the gradient, which differ so that momentum matters
_Describe = Callable[[sites.Site, Any, Any], "Call | None"]


def watch_boundaries(recorder: Recorder) -> None:
    watcher = _Watcher(recorder)
    layers = (one for one in vars(torch.nn).values() if isinstance(one, type))
    for kind in {base for layer in layers for base in layer.__mro__}:
        if _defines(kind, torch.nn.Module, "__init__") and kind.__module__ not in _CONTAINERS:
            watcher.watch(kind, "__init__", watcher.layer)
    for name, member in list(vars(torch.nn.init).items()):
        if inspect.isfunction(member) and name.endswith("_") and not name.startswith("_"):
            watcher.watch(torch.nn.init, name, functools.partial(watcher.initialiser, name))
    for name, member in list(vars(torch.optim).items()):
        if member is not torch.optim.Optimizer and _defines(
            member, torch.optim.Optimizer, "__init__"
        ):
            watcher.watch(member, "__init__", functools.partial(watcher.note_optimiser, name))
            if "step" in vars(member):
                watcher.watch(member, "step", watcher.step)
    for member in list(vars(torch.optim.lr_scheduler).values()):
        if _defines(member, object, "step") and member is not torch.optim.Optimizer:
            watcher.watch(member, "step", watcher.schedule)
    watcher.watch(torch, "load", watcher.note_load)
    torch.save = replaced(torch.save, watcher.save)
    around_compiled(lambda model: watcher.handler(functools.partial(watcher.compiled, model)))
    for name in {"ScriptFunction", "ScriptMethod"}.intersection(vars(torch._C)):
        watcher.watch(vars(torch._C)[name], "__call__", watcher.scripted)


def _defines(member: object, base: type, method: str) -> bool:
    return isinstance(member, type) and issubclass(member, base) and method in vars(member)


class _Watcher:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._sees_graphs = False

    def watch(self, owner: Any, name: str, describe: _Describe) -> None:
        setattr(owner, name, replaced(getattr(owner, name), self.handler(describe)))

    def handler(self, describe: _Describe) -> Function:
        """The calls inside are the whole's own business, so the recorder does not see them."""

        def handle(original: Function, arguments: Any, keywords: Any) -> Any:
            with self._recorder.stepping_aside() as was_watching:
                site = sites.site_of(sys._getframe(2))
                is_seen = was_watching and not is_being_traced()
                if call := is_seen and describe(site, arguments, keywords):
                    return self._recorder.watch(call, original, arguments, keywords)
            return original(*arguments, **keywords)

        return handle

    def layer(self, site: sites.Site, given: Any, keywords: Any) -> Call | None:
        layer, *arguments = given
        public = (one for one in type(layer).__mro__ if vars(torch.nn).get(one.__name__) is one)
        kind = next(public)  # the user's class may derive from it
        name = kind.__name__
        if kind.__module__ in _CONTAINERS:  # and so from a private one alone
            return None

        def write(writing: Arguments) -> Iterator[str]:
            yield f"layer = torch.nn.{name}({', '.join(writing.of_call(arguments, keywords))})"
            settings = _number_defaults(kind)
            yield f"settings = {{name: getattr(layer, name, None) for name in {settings!r}}}"
            yield "result = {**layer.state_dict(), **settings}"

        place = self._recorder.place(f"torch.nn.{name}", site.lines, "whole")
        return Call(
            place,
            [],
            lambda: (key_of(arguments), key_of(keywords)),
            write,
            outputs=lambda _: list(torch.nn.Module.parameters(layer)),
        )

    def initialiser(
        self, name: str, site: sites.Site, arguments: Any, keywords: Any
    ) -> Call | None:
        inputs = tensors_in((arguments, keywords))
        if any(tensor.is_meta for tensor in inputs):
            return None

        def write(writing: Arguments) -> Iterator[str]:
            words = writing.of_call(arguments, keywords)
            yield f"result = torch.nn.init.{name}({', '.join(words)})"

        place = self._recorder.place(f"torch.nn.init.{name}", site.lines, "whole")
        return Call(
            place, inputs, lambda: (key_of(arguments), key_of(keywords)), write, reads_first=False
        )

    def note_optimiser(self, name: str, site: sites.Site, arguments: Any, keywords: Any) -> None:
        """Keep what the user chose, before torch adds its defaults to it."""
        optimiser, *rest = arguments
        if "_torchrepro_made" in vars(optimiser):  # one of torch's that builds on another
            return
        groups = rest[0] if rest else keywords.get("params")
        groups = groups if isinstance(groups, (list, tuple)) else ()
        choices = [_without_params(group) for group in groups if isinstance(group, dict)]
        made = (name, site.lines, rest[1:], _without_params(keywords), choices or [{}])
        vars(optimiser)["_torchrepro_made"] = made

    def step(self, site: sites.Site, arguments: Any, keywords: Any) -> Call | None:
        optimiser = arguments[0]
        made = vars(optimiser).get("_torchrepro_made")
        if made is None or any(map(callable, (*arguments[1:], *keywords.values()))):
            return None  # with a closure, the job's own code runs inside, and must be seen
        name, lines, given, named, choices = made
        groups = [
            [one for one in group["params"] if one.grad is not None]
            for group in optimiser.param_groups
        ]
        stepped = [one for group in groups for one in group]

        def write(writing: Arguments) -> Iterator[str]:
            parts = [(choice, _ends(group)) for choice, group in zip(choices, groups) if group]
            if not parts or any(one.grad.is_sparse for one in stepped):
                raise Unfit("it has no dense gradient")
            listed = [{"params": [*map(_corner, some)], **choice} for choice, some in parts]
            gradients = [_corner(one.grad) for _, some in parts for one in some]
            words = writing.of_call([listed, *given], named)
            yield f"parameters = {writing.source([one for g in listed for one in g['params']])}"
            yield f"optimizer = torch.optim.{name}({', '.join(words)})"
            yield f"for share in {_STEPS}:"
            yield f"    for parameter, gradient in zip(parameters, {writing.source(gradients)}):"
            yield "        parameter.grad = gradient * share"
            yield "    optimizer.step()"
            settings = _number_defaults(getattr(torch.optim, name))
            yield f"settings = {{name: optimizer.defaults.get(name) for name in {settings!r}}}"
            yield 'result = {**settings, "parameters": parameters}'

        place = self._recorder.place(f"torch.optim.{name}", [*site.lines, *lines], "whole")
        if self._recorder.compiled_nudge:  # compiled code has made the gradients too
            nudge([one.grad for one in stepped], [], self._recorder.compiled_nudge, are_new=True)
        followed = _ends(stepped)
        inputs = [one.grad for one in followed]
        return Call(place, inputs, tuple, write, outputs=lambda _: followed)

    def schedule(self, site: sites.Site, arguments: Any, _: Any) -> Call:
        scheduler = arguments[0]

        def rates(_: object) -> list[Any]:
            groups = scheduler.optimizer.param_groups if hasattr(scheduler, "optimizer") else ()
            return [torch.tensor([float(group["lr"]) for group in groups], device="cpu")]

        name = f"torch.optim.lr_scheduler.{type(scheduler).__name__}"
        return Call(
            self._recorder.place(name, site.lines, "opaque"), [], tuple, None, outputs=rates
        )

    def compiled(self, model: Any, site: sites.Site, arguments: Any, keywords: Any) -> Call:
        if self._recorder.nudges and not self._sees_graphs:
            self._sees_graphs = True
            on_each_graph(self._note_graph)
        function = getattr(getattr(model, "__self__", model), "forward", model)
        code = getattr(function, "__code__", None)
        lines = [*site.lines, *(sites.defined_at(code) if code else ())]
        place = self._recorder.place("torch.compile", lines, "opaque")
        return Call(place, tensors_in((arguments, keywords)), tuple, None)

    def _note_graph(self, bits: int) -> None:
        self._recorder.compiled_nudge = max(self._recorder.compiled_nudge, bits)

    def scripted(self, site: sites.Site, arguments: Any, keywords: Any) -> Call:
        place = self._recorder.place("torch.jit.script", site.lines, "opaque")
        return Call(place, tensors_in((arguments, keywords)), tuple, None)

    def save(self, save: Function, arguments: Any, keywords: Any) -> Any:
        with self._recorder.stepping_aside() as was_watching:
            result = save(*arguments, **keywords)
            site = sites.site_of(sys._getframe(2))
            if was_watching and not (
                site.entry or is_being_traced()
            ):  # pickling a tensor saves too
                saved = types.SimpleNamespace(**dict(zip(("obj", "f"), arguments)), **keywords)
                self._keep_saved(site, save, saved)
        return result

    def _keep_saved(self, site: sites.Site, save: Function, saved: Any) -> None:
        path, samples = _path_of(saved.f), self._recorder.samples
        place = self._recorder.place("torch.load", site.lines, "checkpoint")

        def write(writing: Arguments) -> Iterator[str]:
            assert samples
            digest = writing.checkpoint = short_hash((place.id, os.getpid()))
            is_a_file = isinstance(saved.f, (str, os.PathLike)) and os.path.isfile(saved.f)
            size = sum(one.numel() * one.element_size() for one in tensors_in(saved.obj))
            samples.store.reserve(os.path.getsize(saved.f) if is_a_file else size)
            if is_a_file:
                shutil.copyfile(saved.f, samples.store.path(digest))
            else:
                save(saved.obj, samples.store.path(digest))
            yield "result = torch.load(checkpoint)"

        if place.calls < 2:
            run.append("files", {"saved": place.id, "path": path})
        call = Call(place, [], tuple, write, is_followed=False)
        self._recorder.watch(call, tuple, (), {})

    def note_load(self, site: sites.Site, arguments: Any, keywords: Any) -> None:
        place = self._recorder.place("torch.load", site.lines, "entry")
        place.calls += 1
        if place.calls == 1 and not site.entry:
            path = _path_of(arguments[0] if arguments else keywords.get("f"))
            options = {name: on for name, on in keywords.items() if isinstance(on, bool)}
            allowed: list[object] = getattr(torch.serialization, "get_safe_globals", list)()
            if any(not getattr(one, "__module__", "torch").startswith("torch") for one in allowed):
                options["weights_only"] = False  # the job has allowed its own classes
            run.append("files", {"loaded": place.id, "path": path, "options": options})


def _path_of(file: object) -> str:
    name = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", None)
    return os.path.abspath(name) if isinstance(name, (str, os.PathLike)) else "memory"


def _without_params(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in ("params", "param_names")}


def _number_defaults(kind: type) -> list[str]:
    """The parameters of its constructor that have a number, or a few, as their default."""
    parameters = inspect.signature(kind).parameters.items()
    return [name for name, one in parameters if type(one.default) in (int, float, tuple)]


def _ends(parameters: list[Any]) -> list[Any]:
    return parameters if len(parameters) <= 4 else [*parameters[:2], *parameters[-2:]]


def _corner(tensor: Any) -> Any:
    return tensor.detach()[(slice(_WIDEST_SLICE),) * tensor.dim()].clone()
