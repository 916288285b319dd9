"""A finding, and the short script that shows it."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from torchrepro.commands.compare.scripts import check_of, shortest
from torchrepro.commands.compare.wording import describe_change
from torchrepro.commands.hunt.causes import Suspect
from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.symptoms import HANG
from torchrepro.inside.compare import program
from torchrepro.inside.hunt.calls import oddities, sample_of
from torchrepro.inside.hunt.tensors import COMPLEX

MOST_LINES = 10
_MOST_WRITTEN_OUT = 12  # elements, where a shorter pattern would give them


def finding_of(suspect: Suspect) -> Finding:
    symptom, sample = suspect.symptom, sample_of(suspect.call, suspect.backend)
    facts: dict[str, Any] = {"after": symptom.what}
    if symptom.change:
        summary, facts = describe_change(
            sample, {**symptom.change, "is_random": symptom.kind == "random"}
        )
    elif symptom.kind == "raises":
        summary = f"It raises {symptom.what.rstrip('. ')}"
    else:
        summary = "It hangs" if symptom.what == HANG else f"It ends in {symptom.what}"
    if suspect.backend:
        against = summary.replace(", and was ", ", and in eager ")
        summary = f"Compiled with {suspect.backend}, {against[0].lower()}{against[1:]}"
    return Finding(
        id=suspect.id,
        kind=symptom.kind,
        function=suspect.call["function"],
        where=[],
        summary=summary,
        call="\n".join(_making(suspect, sample)),
        unusual=oddities(suspect.call),
        **facts,
    )


def script_of(suspect: Suspect, finding: Finding, builds: str) -> str:
    """`builds` is a sentence that says where it passes and fails."""
    about = f"{finding.function}: {finding.summary}. {builds}"
    docstring = '"""{}"""'.format(about.replace("\\", "\\\\").replace('"', "'"))
    check = check_of(suspect.symptom.change) if suspect.symptom.change else []
    lines = [*finding.call.splitlines(), *check]
    return "\n".join([docstring, "import torch", *_within(MOST_LINES - 2, lines), ""])


def _making(suspect: Suspect, sample: Mapping[str, Any]) -> list[str]:
    symptom = suspect.symptom
    lines = program.switches(sample["state"], {"threads": 1})
    lines += program.inputs(sample, lambda number: _values(sample["tensors"][number]))
    lines += ["torch.manual_seed(0)"] if symptom.has_drawn else []
    lines += program.call(sample)
    if not symptom.change or program.aspect_of(symptom.change["part"]) == "gradient":
        lines += program.backward(sample, symptom.differentiated)
    return lines


def _values(tensor: Mapping[str, Any]) -> str:
    shape, dtype = tensor["stored_shape"], tensor["dtype"]
    size, typed = math.prod(shape), "" if dtype == "torch.float32" else f", dtype={dtype}"
    written = [_written(value, dtype) for value in tensor["values"][:size]]
    maker = {"0.0": "zeros", "0": "zeros", "1.0": "ones", "1": "ones"}.get([*written, "0"][0])
    if maker and len(set(written)) <= 1:
        return f"torch.{maker}({shape}{typed})"
    if not shape:
        return f"torch.tensor({written[0]}{typed})"
    if len(set(written)) == 1 < size:
        return f"torch.full({shape}, {written[0]}{typed})"
    if size <= _MOST_WRITTEN_OUT:
        written = list(itertools.islice(itertools.cycle(written), size))
    source = f"torch.tensor([{', '.join(written)}]{typed})"
    if len(written) < size:
        source += f".repeat({math.ceil(size / len(written))})" + (
            f"[:{size}]" if size % len(written) else ""
        )
    return source if len(shape) == 1 else f"{source}.view({shape})"


def _written(value: Any, dtype: str) -> str:
    if dtype in COMPLEX:
        part = "torch.float32" if dtype == "torch.complex64" else "torch.float64"
        return "complex({}, {})".format(*(_written(one, part) for one in value))
    return shortest(value, "d" if dtype == "torch.float64" else "f")


def _within(most: int, lines: list[str]) -> list[str]:
    """Put the shortest neighbours on one line until they fit."""
    while len(lines) > most:
        pairs = [at for at in range(len(lines) - 1) if "for p in" not in lines[at] + lines[at + 1]]
        at = min(pairs, key=lambda at: len(lines[at] + lines[at + 1]))
        lines = [*lines[:at], f"{lines[at]}; {lines[at + 1]}", *lines[at + 2 :]]
    return lines
