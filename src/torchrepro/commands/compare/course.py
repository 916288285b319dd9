"""Compares the two whole runs of a job, for what no single call shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torchrepro.commands.compare.calls import line_of
from torchrepro.commands.compare.model import Course
from torchrepro.commands.compare.proofs import Claim
from torchrepro.commands.compare.scripts import is_near, job_script
from torchrepro.commands.compare.wording import shown_apart
from torchrepro.core.comparison.partings import Parting, Step, curve, partings, steps_of
from torchrepro.core.results.differences import Kind, difference
from torchrepro.engine.observing import Job, Run
from torchrepro.engine.recording import Entry

_CONFIRMATIONS = 3  # a job that differs from itself can pass one by chance


@dataclass
class Followed:
    course: Course
    claim: Claim | None = None
    agreed: set[str] = field(default_factory=set)  # the places that were reached in step


def follow(
    job: Job,
    before: Run,
    after: Run,
    causes: Sequence[tuple[float, Entry]],
    nudge: Callable[[], Run],
) -> Followed:
    """`causes` are the calls that are known to differ, each with the moment of its first use."""
    trails = [_comparable(run.entries("trail"), before, after) for run in (before, after)]
    steps = steps_of(*trails)
    if not steps:
        return Followed(Course(outcome="unknown", summary="they have no line in common"))
    since, cause = min(causes, key=lambda one: one[0], default=(float("inf"), {}))
    # The third run is made only if it can decide something.
    if any(step.gap.is_notable and step.before["moment"] < since for step in steps):
        steps = steps_of(trails[0], trails[1], nudge().entries("trail"))
    found = partings(steps)
    ends = {parting.step.before["strand"]: parting.step.before["moment"] for parting in found}
    agreed = {
        step.before["place"]
        for step in steps
        if step.before["moment"] < ends.get(step.before["strand"], float("inf"))
    }
    course = Course(outcome="agree", summary="agree within rounding", curve=curve(steps))
    if not found:
        return Followed(course, None, agreed)
    first = next((one for one in found if one.why != "baseline drifts"), found[0])
    place = before.places[first.step.before["place"]]
    course.outcome, course.parts_at = "unknown", steps.index(first.step) / len(steps)
    at, claim = line_of(place) or place["function"], None
    if first.step.before["moment"] >= since:
        course.outcome, course.summary = "part", f"part at {at}, after {cause['function']} differed"
    elif first.why == "baseline drifts":
        course.summary = f"from {at} on, the baseline is as far from itself as from the candidate"
    elif first.why == "not measured":
        course.summary = f"from {at} on, it is not known how far rounding alone leads"
    elif _is_tipped(first, place):
        course.summary = f"part at {at}, where rounding tips a choice"
    else:
        claim = _claim(job, first, before.places)
        course.outcome, course.summary = "part", f"part at {at}"
        agreed.add(first.step.before["place"])
    if len(found) > 1:
        course.summary += f" (in {len(found):,} {'tests' if before.suite else 'processes'})"
    return Followed(course, claim, agreed)


def _comparable(trail: list[Entry], before: Run, after: Run) -> list[Entry]:
    """A layer that makes more or fewer calls in one build cannot be followed call by call."""
    are_whole = not any(run.was_cut or run.problem for run in (before, after))
    places = {
        id
        for id, place in before.places.items()
        if id in after.places
        and not (
            place["kind"] == "inner" and are_whole and _is_out_of_step(place, after.places[id])
        )
    }
    return [point for point in trail if point["place"] in places]


def _is_out_of_step(before: Entry, after: Entry) -> bool:
    return bool(before["calls"] != after["calls"])


def _is_tipped(parting: Parting, place: Entry) -> bool:
    """Whole numbers, such as the index of a maximum, jump at the least change of their input."""
    step = parting.step
    return step.gap.is_exact and not parting.was_exact and place["kind"] != "opaque"


def _claim(job: Job, parting: Parting, places: dict[str, Entry]) -> Claim:
    step = parting.step
    place = places[step.before["place"]]
    kind: Kind = "random" if step.is_random else "diverges"
    # Inputs that are off were made by torch's code that ran since the last point.
    passed = [places[id] for id in step.before["passed"] if id in places]
    blamed = [*reversed(passed), place] if step.side == "inputs" else [place]
    subject = "its result" if step.side == "outputs" else f"what goes into {place['function']}"
    worst = step.worst()
    old, new = shown_apart(*worst[1:]) if worst else ("one size", "another")
    when = f"At call {step.before['count']:,} from this line"
    summary = f"{when}, {subject} is {new}, and was {old}"
    if kind == "random":
        summary = f"The same seed gives other numbers. {summary}"
    lines = [line for one in blamed for line in one["lines"]]
    found = difference(blamed[0]["function"], kind, lines, summary, before=old, after=new)
    if parting.allowed and step.gap.distance < float("inf"):
        found.beyond = float(f"{step.gap.distance / parting.allowed:.2g}")
    script = job_script(
        job.cases["candidate"], _check(step), role="follow", last_point=step.key, **job.settings
    )
    script.confirmations = _CONFIRMATIONS if kind == "diverges" else 1
    return Claim(found, [script])


def _check(step: Step) -> list[str]:
    tensor = f"run.tensor({step.side!r}, {step.gap.tensor})"
    if worst := step.worst():
        index, old, new = worst
        apart = abs(old - new)
        allowed = apart / 16 if apart < float("inf") else abs(old) / 1e4
        found, test = f"{tensor}.values[{index}]", is_near(repr(old), repr(new), allowed)
    else:
        found, test = f"{tensor}.size", f"found == {step.before[step.side][step.gap.tensor][0]}"
    return [f"found = {found}", f'assert {test}, f"it is {{found}}"']
