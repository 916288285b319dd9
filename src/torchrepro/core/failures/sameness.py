"""Whether a smaller script still fails in the same way. Its own functions come and go."""

from torchrepro.core.failures.signatures import is_heap_damage, place_of
from torchrepro.core.failures.traces import trace_of
from torchrepro.core.results.model import Attempt


def fails_alike(attempt: Attempt, first: Attempt) -> bool:
    if is_heap_damage(first):
        return is_heap_damage(attempt)
    facts = [(a.outcome, a.signal, a.process, a.phase) for a in (attempt, first)]
    if facts[0] != facts[1]:
        return False
    ours, theirs = trace_of(attempt), trace_of(first)
    if first.outcome == "exception":
        return (ours.messages, ours.python[:1]) == (theirs.messages, theirs.python[:1])
    if first.outcome == "exit":
        return attempt.exit_status == first.exit_status
    if first.outcome == "hang" and theirs.native:  # a sample finds a spin anywhere in its loop
        return bool({*ours.native[:3]} & {*theirs.native[:3]})
    if place_of(attempt) != place_of(first):
        return False
    # With no frame of a library to go by, it must be the same call.
    is_same_call = ours.python[:1] == theirs.python[:1] and (
        bool(theirs.python) or not theirs.calls or bool({*ours.calls} & {*theirs.calls})
    )
    return len(theirs.native) > 1 or first.phase == "exit" or is_same_call
