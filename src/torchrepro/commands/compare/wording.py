"""A changed value, in a user's words."""

import math
import re
from collections.abc import Mapping
from typing import Any

from torchrepro.inside.compare.program import aspect_of

_MOST_TIMES = 1e9  # beyond this, the baseline's value was 0 and the factor means nothing


def describe_change(
    sample: Mapping[str, Any], change: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Give the summary of what inside/compare/judging.py found, and the difference's figures."""
    subject = _subject(sample, change["part"])
    if "attribute" in change:
        before, after = change["before"], change["after"]
        whose = f"The {change['attribute'][1:]} of {subject}" if change["attribute"] else subject
        return f"{whose[0].upper()}{whose[1:]} is {after}, and was {before}", {
            "before": before,
            "after": after,
        }
    before, after = shown_apart(change["before"], change["after"])
    facts = {
        "before": before,
        "after": after,
        "elements": change["elements"],
        "size": change["size"],
    }
    if change["is_random"]:
        return f"The same seed gives other numbers: {after}, and was {before}", facts
    count = f"{change['elements']:,} of {change['size']:,} elements"
    summary = f"{subject[0].upper()}{subject[1:]} differs in {count}: {after}, and was {before}"
    if change["allowed"]:
        times = abs(complex(change["before"]) - complex(change["after"])) / change["allowed"]
        facts["beyond"] = float(f"{times:.2g}") if times < _MOST_TIMES else None
    return summary, facts


def _subject(sample: Mapping[str, Any], part: str) -> str:
    if named := re.findall(r"\['(.*?)'\]", part):
        name = ".".join(named)
        return "the update of three steps" if name == "parameters" else f"its {name}"
    if aspect_of(part) == "input":
        return f"what it leaves in input {int(part[1:]) + 1}"
    index = re.findall(r"\[(\d+)\]", part)
    if aspect_of(part) == "gradient":
        inputs = [n for n, tensor in enumerate(sample["tensors"], 1) if tensor["requires_grad"]]
        is_alone = len(sample["tensors"]) == 1
        return "the gradient" if is_alone else f"the gradient of input {inputs[int(index[0])]}"
    return f"output {int(index[0]) + 1}" if index and int(index[0]) else "the output"


def shown_apart(first: object, second: object) -> tuple[str, str]:
    """Two numbers, in as few digits as show how they differ."""
    try:
        old, new = float(str(first)), float(str(second))
    except ValueError:
        return str(first), str(second)
    if str(first).lstrip("-").isdigit():
        return str(first), str(second)
    share = abs(old - new) / max(abs(old), abs(new), 1e-300)
    digits = 3 + max(0, int(-math.log10(share))) if 0 < share < math.inf else 4
    return f"{old:.{digits}g}".replace("nan", "NaN"), f"{new:.{digits}g}".replace("nan", "NaN")
