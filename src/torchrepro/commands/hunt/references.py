"""Says which build is wrong, where float64 or finite differences can tell."""

import cmath

from torchrepro.commands.compare.wording import shown_apart
from torchrepro.commands.hunt.causes import Suspect
from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.symptoms import ALONE, Bench
from torchrepro.inside.hunt.calls import numbers_of

_NEAR = 0.1  # of the distance between the two results
_HUGE = 2**31 - 1


def add_reference(finding: Finding, suspect: Suspect, bench: Bench) -> None:
    """A reference counts only if both builds give it, since it may have the fault too."""
    change = suspect.symptom.change
    if suspect.symptom.kind != "values" or "position" not in change:
        return
    numbers = (holder[index] for holder, index in numbers_of(suspect.call))
    if any(isinstance(number, int) and abs(number) >= _HUGE for number in numbers):
        return  # it overflows in the same way when the tensors are float64
    more = {"differentiated": suspect.symptom.differentiated}
    item = {"call": suspect.call, "change": change, "more": more}
    lanes = (bench.candidate,) if suspect.backend else (bench.first, bench.candidate)
    answers = [lane.ask("reference", [item], ALONE)[0] for lane in lanes]
    if all("kink" in answer for answer in answers):
        finding.reference = "The function has no derivative there, so neither need be wrong"
    elif all("value" in answer for answer in answers):
        before, after = complex(change["before"]), complex(change["after"])
        references = [complex(answer["value"]) for answer in answers]
        value = shown_apart(answers[0]["value"], change["after"])[0]
        said = f"By {answers[0]['method']} it is {value}"
        if all(_is_nearer(one, before, after) for one in references):
            finding.wrong = "candidate"
            finding.reference = (
                f"{said}, so the {'compiled code' if suspect.backend else 'candidate'} is wrong"
            )
        elif all(_is_nearer(one, after, before) for one in references):
            finding.wrong = "candidate" if suspect.backend else "baseline"
            finding.reference = (
                f"{said}, so {'eager' if suspect.backend else 'the baseline'} is wrong"
            )


def _is_nearer(reference: complex, value: complex, other: complex) -> bool:
    if not (cmath.isfinite(reference) and cmath.isfinite(value)):
        return repr(reference) == repr(value) != repr(other)
    apart = abs(value - other) if cmath.isfinite(other) else max(abs(value), 1e-30)
    return abs(reference - value) <= _NEAR * apart
