"""Ranks known failures by how much they look like the user's.

A wrong `strong` is worse than none. So it takes something that few failures have, such as a message
or a native frame of their own, or else a common look together with code that uses all the triggers.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torchrepro.core.fixes import fixing_range, python_condition
from torchrepro.core.formats.header import Header
from torchrepro.core.formats.triggers import parse_trigger
from torchrepro.core.results.model import Resemblance, Trace
from torchrepro.core.versions import covered

_MOST_CANDIDATES = 5
_CLEAR_LEAD = 1.5
# Many causes end in these.
_COMMON_MESSAGE = re.compile(
    r"(?i)terminate called|connect|timed? ?out|bad file|AssertionError|Fatal Python|FATAL:"
    r"|\(\): (?!\[)(invalid|unaligned|double|corrupted)|double free|corrupted|KeyboardInterrupt"
)
_COMMON_NATIVE = re.compile(
    r"kernel(_py)?$|^at::_ops::|wrapper_|dynamo|::wait$|::operator_?$|^_?Py|^mem|^str"
)
_COMMON_PYTHON = re.compile(
    r"^(?!torch/)|^torch/_(dynamo|inductor|functorch)/"
    r"|:(\w*backward|__call__|\w*call_impl|forward|wrapper|inner|decorate_context|<module>)$"
)
_BOILERPLATE = {
    *("internal", "assert", "failed", "at", "please", "report", "a", "bug", "to", "pytorch", "n"),
    *("runtimeerror", "what", "error", "the", "of", "cpp", "after", "throwing", "an", "instance"),
}


@dataclass(frozen=True)
class Known:
    """A repro, with what its failure has looked like."""

    id: str
    header: Header
    traces: Sequence[Trace]

    @property
    def cause(self) -> str:
        return self.header.same_cause_as or self.id


@dataclass
class _Likeness:
    score: float = 0
    reasons: list[str] = field(default_factory=list)
    is_telling: bool = False  # it shares something that few failures have
    is_close: bool = False  # it fails at the same place, though many may
    doubt: str | None = None

    def add(self, score: float, reason: str) -> None:
        self.score += score
        self.reasons.append(reason)


def resemblances(
    traces: Sequence[Trace],
    catalogue: Sequence[Known],
    *,
    torch: str | None = None,
    python: str | None = None,
    uses: Callable[[Sequence[str]], bool] | None = None,
) -> list[Resemblance]:
    """`uses` says whether the user's script uses a repro's triggers, where it can be read."""
    scored = []
    for known in catalogue:
        each = (_compare(trace, recorded, known) for trace in traces for recorded in known.traces)
        best = max(each, key=lambda one: (one.is_telling, one.score), default=_Likeness())
        if best.score >= 1:
            _weigh_circumstances(best, known.header, torch, python, uses)
            scored.append((known, best))
    scored.sort(key=lambda pair: (not pair[1].is_telling or bool(pair[1].doubt), -pair[1].score))
    strong = [(known, one) for known, one in scored if one.is_telling and not one.doubt]
    for known, one in strong:
        rivals = (
            k for k, o in strong if k.cause != known.cause and o.score > one.score - _CLEAR_LEAD
        )
        if rival := next(rivals, None):
            one.doubt = f"{rival.id} fits as well or better"
    return [_describe(known, one, torch, python) for known, one in scored[:_MOST_CANDIDATES]]


def _compare(trace: Trace, recorded: Trace, known: Known) -> _Likeness:
    likeness = _Likeness()
    _compare_messages(trace, recorded, likeness)
    if trace.outcome == "exception" and trace.messages and not likeness.score:
        return likeness  # another error from the same place is another failure
    is_same_signal = None in (trace.signal, recorded.signal) or trace.signal == recorded.signal
    if trace.outcome == recorded.outcome:
        is_told = likeness.is_telling
        _compare_native(trace, recorded, likeness)
        _compare_python(trace, recorded, known, likeness)
        if trace.outcome == "hang" and not (trace.holds_gil and recorded.holds_gil):
            likeness.is_telling = is_told  # a healthy program waits in the same places
        if not is_same_signal:
            likeness.is_telling, likeness.is_close = is_told, False
    if likeness.score and trace.outcome == recorded.outcome:
        if trace.signal and trace.signal == recorded.signal:
            likeness.add(0.5, f"the same signal, {trace.signal}")
        if trace.phase == recorded.phase == "exit":
            likeness.add(0.5, "both come at exit")
        if not is_same_signal or (trace.phase and trace.phase != recorded.phase):
            likeness.score -= 1
    return likeness


def _words(message: str) -> set[str]:
    return set(re.findall(r"\w+", message.lower())) - _BOILERPLATE


def _compare_messages(trace: Trace, recorded: Trace, likeness: _Likeness) -> None:
    for theirs in recorded.messages:
        wanted = _words(theirs)
        each = filter(None, map(_words, trace.messages))
        share = max((len(ours & wanted) / len(ours | wanted) for ours in each), default=0)
        if share >= 0.7:
            is_own = share >= 0.85 and len(wanted) > 1 and not _COMMON_MESSAGE.search(theirs)
            likeness.add(5 if is_own else 1, f'the message "{theirs[:80]}"')
            likeness.is_telling |= is_own


def _compare_native(trace: Trace, recorded: Trace, likeness: _Likeness) -> None:
    ours, theirs = trace.native, recorded.native
    shared = [name for name in ours if name in theirs]
    if not shared or not {*ours[:3]} & {*theirs[:3]}:
        return
    depth = sum(1 / (1 + max(ours.index(name), theirs.index(name)) / 2) for name in shared)
    likeness.add(1 + 2 * depth, f"the native frames {', '.join(shared[:2])}")
    heads_agree = ours[0] in theirs[:2] or theirs[0] in ours[:2]
    is_most = len(shared) >= 0.6 * min(len(ours), len(theirs))
    if heads_agree and is_most:
        likeness.is_close = True
        likeness.is_telling |= len(shared) > 1 and not _COMMON_NATIVE.search(shared[0])


def _compare_python(trace: Trace, recorded: Trace, known: Known, likeness: _Likeness) -> None:
    shared = [name for name in trace.python if name in recorded.python]
    own = [name for name in shared if not _COMMON_PYTHON.search(name)]
    is_at_same_place = bool(shared) and trace.python[0] == recorded.python[0]
    has_other_native = bool(trace.native and recorded.native) and not likeness.is_close
    is_crash_here = trace.outcome == "crash" and not (trace.elsewhere or has_other_native)
    if own or is_at_same_place:
        names = ", ".join(name.rpartition(":")[2] for name in (own or shared)[:3])
        score = 0.25 * len(shared) + 0.75 * len(own) + 0.75 * is_at_same_place
        likeness.add(min(5, score), f"the Python frames {names}")
        likeness.is_close |= is_at_same_place and bool(own) and not has_other_native
        likeness.is_telling |= is_at_same_place and len(own) > 1 and is_crash_here
    needed = (one for one in map(parse_trigger, known.header.triggers) if not one.is_negated)
    named = {word for one in needed for choice in one.choices for word in choice.name.split(".")}
    if calls := sorted({*trace.calls} & {*recorded.calls} & named):
        likeness.add(2, f"your line calls {calls[0]}")
        likeness.is_close |= is_crash_here and trace.python[:1] == recorded.python[:1]


def _weigh_circumstances(
    likeness: _Likeness,
    header: Header,
    torch: str | None,
    python: str | None,
    uses: Callable[[Sequence[str]], bool] | None,
) -> None:
    if uses and header.triggers and uses(header.triggers):
        likeness.add(2, "your script uses the APIs that it needs")
        likeness.is_telling |= likeness.is_close
    # A range that covers a Python covers its free-threaded build too.
    pythons = [python] if python else [f"3.{minor}t" for minor in range(6, 20)]
    if python and not any(entry.covers_python(python) for entry in header.affected):
        likeness.doubt = f"it is not known to happen on Python {python}"
    elif torch and all(covered(header.affected, torch, one) is False for one in pythons):
        likeness.doubt = f"it is not known to happen on torch {torch}"
    if likeness.doubt:
        likeness.score -= 2


def _describe(
    known: Known, likeness: _Likeness, torch: str | None, python: str | None
) -> Resemblance:
    header = known.header
    is_strong = likeness.is_telling and not likeness.doubt
    doubt = likeness.doubt or "other failures look like this too"
    fix = fixing_range(header.affected, torch, python)
    if fix and python and covered(header.affected, torch, python) and not fix.covers_python(python):
        fix = None  # it would not help them
    return Resemblance(
        repro=known.id,
        strength="strong" if is_strong else "weak",
        because="; ".join(likeness.reasons if is_strong else [*likeness.reasons, f"but {doubt}"]),
        title=header.title,
        workaround=header.workaround,
        fixed=fix.fixed if fix else None,
        fixed_on=python_condition(fix, header.affected).strip() if fix else "",
        reports=header.reports,
    )
