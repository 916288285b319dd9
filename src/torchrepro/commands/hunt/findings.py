"""From the causes that a search has come to, to the findings that a user reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from torchrepro.commands.hunt.causes import Cause, Proven, Suspect, stem_of
from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.search import Search
from torchrepro.core.failures.signatures import (
    Aftermath,
    aftermath_of,
    blamed_stack,
    library_frames,
)

_KINDS = ("crashes", "values", "raises", "random")
_TELLING = 8  # words at the end of an error, whose start often names just what it was given


def proven_in(causes: Iterable[Cause]) -> list[Proven]:
    """Some causes turn out to be one once their calls are shrunk, and their scripts have run."""
    proven = []
    for cause in causes:
        if cause.proven:
            cause.proven.finding.also = sorted(cause.ids - {cause.proven.finding.id})
            proven.append(cause.proven)
    return _merged(proven, _identity)


def distinct(proven: Sequence[Proven]) -> list[Proven]:
    """One for each known repro. And one stray write may segfault or only damage the heap.

    Damage is never put down to a known segfault, since it would then pass.
    """
    segfaults = {
        stem_of(one.finding.function): id(one)
        for one in proven
        if one.failure.signal == "SIGSEGV" and not (one.finding.known or aftermath_of(one.failure))
    }

    def identity(one: Proven) -> object:
        stem = stem_of(one.finding.function)
        is_damage = aftermath_of(one.failure) is Aftermath.HEAP_DAMAGE
        return one.finding.known or (segfaults.get(stem, (stem,)) if is_damage else id(one))

    return _merged(proven, identity)


def _merged(proven: Iterable[Proven], identity: Callable[[Proven], object]) -> list[Proven]:
    found: dict[object, Proven] = {}
    for one in sorted(proven, key=lambda one: order(one.finding)):
        first = found.setdefault(identity(one), one).finding
        first.also = sorted({*first.also, *one.finding.ids} - {first.id})
    return list(found.values())


def _identity(proven: Proven) -> object:
    """A crash has its place. A function and its layer word the same new check differently."""
    finding, failure = proven.finding, proven.failure
    is_at_its_cause = library_frames(blamed_stack(failure)) and not aftermath_of(failure)
    if failure.outcome == "crash" and is_at_its_cause:
        return failure.signature
    if finding.id.endswith(":raises"):
        last_words = [] if finding.unusual else proven.suspect.symptom.gist[-1].split()[-_TELLING:]
        return stem_of(finding.function), *last_words
    return id(proven)


def unconfirmed_in(search: Search, reported: Iterable[str]) -> Iterator[Suspect]:
    """What a script refuted, or a stop left untried."""
    yield from search.unplaced
    for cause in search.causes.values():
        if not cause.proven and cause.marks.isdisjoint(reported):
            yield min([*cause.refuted, *cause.untried], key=cause.rank)


def order(finding: Finding) -> tuple[object, ...]:
    """What a real program could meet comes first."""
    is_compiled, is_mended = finding.id.endswith(":compiled"), finding.wrong == "baseline"
    return len(finding.unusual), is_mended, is_compiled, _KINDS.index(finding.kind), finding.id
