"""`new`."""

import dataclasses
import re
from argparse import Namespace

from torchrepro.catalogue import display_path, load_script
from torchrepro.cli.session import one_case, open_engine
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.model import Attempt, Build
from torchrepro.core.scaffold import BLANK_BODY, repro_text
from torchrepro.envs.requests import is_torch
from torchrepro.files import check_writable, read_source, write_text
from torchrepro.report.screen import Screen

_MIN_RATE = 0.2


def new(arguments: Namespace) -> int:
    name = arguments.name.removesuffix(".py")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}", name):
        raise InputError(f"{name!r} cannot be an id; use lower-case letters, digits and _")
    path = arguments.folder / f"{name}.py"
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    check_writable(path)
    body, dependencies, seen = BLANK_BODY, ["torch"], None
    if arguments.script:
        body, seen = read_source(arguments.script), _see_it_fail(arguments)
        own = [*load_script(arguments.script).metadata.dependencies, *arguments.requirements]
        dependencies += [requirement for requirement in own if not is_torch(requirement)]
    write_text(path, repro_text(body, dependencies, seen, arguments.timeout))
    screen, shown = Screen(), display_path(path.absolute())
    screen.line(f"Wrote {shown}" + (f", which expects: {seen[0].title}" if seen else "."))
    screen.line(
        f"Next: torchrepro run {shown} --json results.json && torchrepro record results.json"
    )
    return 0


def _see_it_fail(arguments: Namespace) -> tuple[Attempt, Build]:
    if not (arguments.torch or "/" in (arguments.python or "")):
        raise InputError("say where the script fails: --torch VERSION, or --python with a path")
    script = load_script(arguments.script)
    script = dataclasses.replace(script, metadata=dataclasses.replace(script.metadata, header=None))
    arguments.min_rate = arguments.min_rate or _MIN_RATE
    with open_engine(arguments) as engine:
        result = engine.run_case(one_case(engine, script, arguments))
    failure = next(iter(result.distinct_failures), None)
    if failure is None or failure.outcome == "killed":
        why = failure.title if failure else result.summary
        raise TorchreproError(f"no signature to learn on {result.build.label}: {why}")
    return failure, result.build
