"""`new`: writes a repro, blank or around a script that is seen to fail."""

import re
import shutil
from pathlib import Path

from torchrepro.builds.requests import is_torch
from torchrepro.catalogue.targets import Target, load_script, stored_path
from torchrepro.commands.context import Context
from torchrepro.commands.new.answer import Created, NewAnswer
from torchrepro.commands.new.request import NewRequest
from torchrepro.commands.new.scaffold import BLANK_BODY, repro_text
from torchrepro.core.errors import InputError, TorchreproError
from torchrepro.core.privacy.secrets import without_login
from torchrepro.core.results.model import Attempt, Build
from torchrepro.core.versions import parse_version
from torchrepro.engine.copies import as_copy, confined, harms, needs_more_rights
from torchrepro.files import check_writable, write_text

# How the script of a difference names the data file beside it.
_BESIDE = re.compile(r'pathlib\.Path\(__file__\)\.with_suffix\("(\.\w+)"\)')


def carry_out(request: NewRequest, context: Context) -> NewAnswer:
    name = request.name.removesuffix(".py")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}", name):
        raise InputError(f"{name!r} cannot be an id; use lower-case letters, digits and _")
    path = request.path
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    check_writable(path)
    body, dependencies, seen = BLANK_BODY, ["torch"], None
    if request.script:
        source = request.script / "repro.py" if request.script.is_dir() else request.script
        script = load_script(source)
        pins = (r.removeprefix("torch==") for r in script.metadata.dependencies)
        pinned = next(filter(parse_version, pins), None)  # as `triage` writes it
        if pinned and not request.names_a_build:
            request = request.replace(torch=pinned)
        data = {one: source.with_suffix(one) for one in _BESIDE.findall(script.source)}
        for place in filter(Path.exists, map(path.with_suffix, data)):
            raise InputError(f"{place} exists already; choose another name")
        body, seen = script.source, _see_it_fail(request, script, context)
        for suffix, file in data.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, path.with_suffix(suffix))
        own = [*script.metadata.dependencies, *request.with_]
        # A header can hold no path, and an address may hold a credential.
        dependencies += [r for r in own if not (is_torch(r) or r.startswith("/"))]
        dependencies = list(map(without_login, dependencies))
    write_text(path, repro_text(body, dependencies, seen, request.timeout))
    chosen = {"--torch": request.torch, "--python": request.python}
    flags = [word for flag, value in chosen.items() if value for word in (flag, str(value))]
    created = Created(path=stored_path(path), expects=seen and seen[0].title, build_flags=flags)
    return NewAnswer(created=created)


def _see_it_fail(request: NewRequest, script: Target, context: Context) -> tuple[Attempt, Build]:
    if not request.names_a_build:
        raise InputError("say where the script fails: --torch VERSION, or --python with a path")
    case = context.only_case(request, script.with_header(None))
    here = script.path or Path()
    source = _BESIDE.sub(
        lambda to: f"pathlib.Path({str(here.with_suffix(to[1]))!r})", script.source
    )
    result = context.engine.run_case(as_copy(confined(case, request.writable), source))
    if refusals := [refusal for attempt in result.attempts for refusal in harms(attempt)]:
        raise needs_more_rights(script.words[0], list(dict.fromkeys(refusals)))
    failure = next(iter(result.distinct_failures), None)
    if failure and failure.message.startswith(("FileNotFoundError", "ModuleNotFoundError")):
        raise TorchreproError(
            f"a repro runs in an empty folder, and there {script.words[0]} cannot start:"
            f" {failure.message}"
        )
    if failure is None or failure.outcome == "killed":
        why = failure.title if failure else result.summary
        raise TorchreproError(f"no signature to learn on {result.build.label}: {why}")
    return failure, result.build
