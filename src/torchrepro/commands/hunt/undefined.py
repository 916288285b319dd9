"""The results that torch does not define, so that a change in one is no finding."""

import cmath
import math
import re
from collections.abc import Callable, Sequence

from torchrepro.commands.hunt.symptoms import HANG, Bench, Symptom
from torchrepro.engine.recording import Entry
from torchrepro.inside.compare.program import aspect_of
from torchrepro.inside.hunt.calls import (
    EXTREME,
    NOT_FINITE,
    Call,
    numbers_of,
    oddities,
    signs_of,
    tensors_of,
    values_of,
)
from torchrepro.inside.hunt.tensors import FLOATING, WHOLE, Tensor, size_of

# A matrix that is singular, or has equal pivots, makes these give whatever rounding leads to.
_FACTORISING = re.compile(
    r"torch\.(linalg\.(?!(vector_norm|cross|vecdot|multi_dot|vander|diagonal)$).*"
    r"|cholesky.*|lu.*|p?inverse|(s?log)?det|svd.*|qr|geqrf|ormqr|triangular_solve|matrix_exp)"
)
# Among equal elements, the gradient goes to whichever one they choose.
_CHOOSING = re.compile(r"sort|topk|median|mode|kthvalue|quantile|max_?pool|cum(max|min)")
_MARGIN = 8  # steps of rounding
_STEPS = {
    **dict.fromkeys(("torch.float64", "torch.complex128"), 2.0**-53),
    "torch.float32": 2.0**-24,  # in which whole numbers are worked out too
    "torch.float16": 2.0**-11,
    "torch.bfloat16": 2.0**-8,
}
_SETTLES = 0.1  # of the difference and of the result: as far as a small change of input moves it


def _has_odd_numbers(call: Call) -> bool:
    return bool({NOT_FINITE, EXTREME} & {*oddities(call)})


def _is_out_of_range(call: Call) -> bool:
    return not all(0 <= value < 128 for value in values_of(tensors_of(call)))


def _shifts_too_far(call: Call) -> bool:
    by = {**call, "arguments": call["arguments"][1:]}
    numbers = [*values_of(tensors_of(by)), *(holder[index] for holder, index in numbers_of(by))]
    return not all(0 <= bits < 8 for bits in numbers)


def _has_a_label_of_no_class(call: Call) -> bool:
    scores, *others = tensors_of(call) or [{"shape": []}]
    classes = [0, *scores["shape"]][-1]
    return not all(0 <= label < classes for label in values_of(others[:1]))


def _repeats_an_index(call: Call) -> bool:
    return any(_repeats_a_value(one) for one in tensors_of(call)[1:] if one["dtype"] in WHOLE)


def _repeats_a_value(tensor: Tensor) -> bool:
    return len({*map(str, tensor["values"])}) < size_of(tensor) or tensor["layout"] == "expanded"


def _may_be_rounding(call: Call, change: Entry) -> bool:
    """A result that is far smaller than the inputs, or overflows, depends on the order of a sum.

    Shrinking seeks such inputs out, so a hunt asks for more than `compare` does.
    """
    tensors = [one for one in tensors_of(call) if size_of(one)]
    sizes = [abs(number) for number in values_of(tensors) if math.isfinite(number)]
    if not sizes or change["before"] in ("True", "False"):
        return False
    before, after = complex(change["before"]), complex(change["after"])
    halves = ((before.real, after.real), (before.imag, after.imag))
    apart = sum(abs(old - new) for old, new in halves if repr(old) != repr(new))
    if not math.isfinite(apart):
        return max(sizes) >= min(FLOATING.get(one["dtype"], (1e30,))[0] for one in tensors) / 2
    step = max(_STEPS.get(one["dtype"], _STEPS["torch.float32"]) for one in tensors)
    terms = math.sqrt(max(map(size_of, tensors)))
    is_whole = change["before"].lstrip("-").isdigit()
    return not is_whole and apart <= _MARGIN * step * max(sizes) * terms


def _is_unsorted(call: Call) -> bool:
    tensors = tensors_of(call)
    bounds = tensors[-1:] if "bucketize" in call["function"] else tensors[:1]
    is_repeated = any(len(one["values"]) < size_of(one) for one in bounds)
    values = list(values_of(bounds))
    return is_repeated or values != sorted(values) or _has_odd_numbers(call)


# By the last word of a function's name, when its documentation or C++ leaves the result open.
_OPEN: dict[str, Callable[[Call], bool]] = {
    r"(new_)?empty.*|resize_.*": lambda _: True,
    r"byte|char|short|int|long|to|type_as": _is_out_of_range,
    r"bitwise_(left|right)_shift": _shifts_too_far,
    r"index_(put|copy)|put|scatter|max_?unpool.d": _repeats_an_index,
    r"circularpad.d": lambda call: min(signs_of(call).values(), default=0) < 0,
    r"ctc_?loss": _has_a_label_of_no_class,
    r"searchsorted|bucketize": _is_unsorted,
    r"topk|unique": lambda call: ["sorted", False] in call["arguments"],
}


def is_undefined(call: Call, symptom: Symptom) -> bool:
    """As far as can be told without making another call."""
    change, name = symptom.change, call["function"].rpartition(".")[2].lower()
    if "position" not in change:
        asks_too_much = symptom.what == HANG and EXTREME in oddities(call)
        return asks_too_much or "LinAlgError" in symptom.what.partition(":")[0]
    if _may_be_rounding(call, change):
        return True
    is_gradient = aspect_of(change["part"]) == "gradient"
    if is_gradient or _FACTORISING.fullmatch(call["function"]):
        # Autograd's notes call a gradient arbitrary where the function is not defined.
        is_finite = any(cmath.isfinite(complex(change[side])) for side in ("before", "after"))
        if NOT_FINITE in oddities(call) or not is_finite:
            return True
    if is_gradient and _CHOOSING.search(name) and any(map(_repeats_a_value, tensors_of(call)[:1])):
        return True
    return any(re.fullmatch(names, name) and is_open(call) for names, is_open in _OPEN.items())


def is_defined(call: Call, symptom: Symptom, backend: str, bench: Bench) -> bool:
    if is_undefined(call, symptom):
        return False
    if not symptom.change:
        return bench.baseline_survives(call)
    if not bench.repeats_itself(call, symptom, backend):
        return False
    if not ("position" in symptom.change and _FACTORISING.fullmatch(call["function"])):
        return True
    return settles(symptom.change, bench.nearby(call, symptom))


def settles(change: Entry, nearby: Sequence[str]) -> bool:
    """Whether one build's result holds for inputs that are a little off.

    A huge difference alone would let through the noise that inverting a singular matrix gives.
    """
    results = [complex(change[side]) for side in ("before", "after")]
    apart = abs(results[0] - results[1])
    apart = apart if cmath.isfinite(apart) else 1
    return any(
        all(
            abs(complex(near) - result) < _SETTLES * min(apart, max(1, abs(result)))
            for near in nearby
        )
        for result in results
    )
