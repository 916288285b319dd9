"""Compares a job's recorded calls one by one, on the same inputs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from torchrepro.commands.compare.proofs import Claim
from torchrepro.commands.compare.scripts import CallScript
from torchrepro.commands.compare.wording import describe_change
from torchrepro.core.results.differences import Difference, Kind, difference
from torchrepro.engine.observing import Run
from torchrepro.engine.recording import Entry, Recording
from torchrepro.engine.replays import Replayer
from torchrepro.inside.compare.program import aspect_of

_MOST_SCRIPTS = 3  # that are tried for one difference
_NOT_REPLAYED = "the baseline cannot make it again by itself"


@dataclass
class Replayed:
    """What came of the calls. A variant is a distinct call, and has one sample or more."""

    samples: list[Entry] = field(default_factory=list)  # those that the baseline made again
    claims: dict[str, Claim] = field(default_factory=dict)
    variants: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by claim
    left_out: dict[str, str] = field(default_factory=dict)  # why, by variant
    causes: list[tuple[float, Entry]] = field(default_factory=list)  # what can part the runs, when
    warned: dict[tuple[str, str], Entry] = field(default_factory=dict)  # by line and category


class CallComparer:
    def __init__(
        self, recording: Recording, replayers: Mapping[str, Replayer], before: Run, after: Run
    ) -> None:
        self._recording, self._replayers = recording, replayers
        self._before, self._after = before, after
        old, new = (set(map(_use_of, run.places.values())) for run in (before, after))
        self._unused = old - new
        self._found = Replayed()

    def script(self, sample: Entry) -> CallScript:
        state = self._replayers["baseline"].build["state"]
        return CallScript(sample, self._recording.tensors, state)

    def compare(self) -> Replayed:
        """The baseline gives digests, and so only what differs from those is stored and judged."""
        baseline, candidate = self._replayers["baseline"], self._replayers["candidate"]
        found = self._found
        found.samples = self._made_on(baseline, sorted(self._plan(), key=_size))
        differing = []
        for sample, answer in zip(
            found.samples, candidate.answers("make", found.samples), strict=True
        ):
            for category in set(answer.get("warned", ())) - set(sample["warned"]):
                found.warned.setdefault((line_of(sample), category), sample)
            if sample["has_choices"]:
                found.causes.append((sample["first"], sample))
            if "why" in answer:
                found.left_out[sample["variant"]] = answer["why"]
            elif "parts" not in answer:
                self._add_failure(sample, answer)
            elif answer["parts"]:
                differing.append({**sample, "after": answer["parts"]})
        for sample, answer in zip(differing, baseline.answers("judge", differing), strict=True):
            if answer:
                found.causes.append((sample["first"], sample))
            if "change" in answer:
                self._add_change(sample, answer["change"])
            elif answer and "chose_otherwise" not in answer:
                found.left_out[sample["variant"]] = answer.get("why", _NOT_REPLAYED)
        return found

    def _plan(self) -> Iterator[Entry]:
        files = self._before.entries("files")
        for sample in self._recording.samples():
            place = self._before.places.get(sample["place"], {})
            sample["wants_gradient"] = sample["variant"] in place.get("differentiated", ())
            sample["calls"] = place.get("distinct", {}).get(sample["variant"], 1)
            paths = {one["path"] for one in files if one.get("saved") == sample["place"]}
            for load in (one for one in files if "loaded" in one and one["path"] in paths):
                _load_with(sample, load["options"])
                sample["lines"] += self._before.places.get(load["loaded"], {}).get("lines", [])
                break
            yield sample

    def _made_on(self, baseline: Replayer, plan: list[Entry]) -> list[Entry]:
        made, again = [], []
        for sample, answer in zip(plan, baseline.answers("make", plan), strict=True):
            if "parts" in answer:
                made.append(
                    {**sample, **answer, "expected": answer["parts"], "wants_gradient": False}
                )
            elif sample["checkpoint"] and "weights_only" not in sample["statements"][0]:
                _load_with(sample, {"weights_only": False})  # as its owner would have to
                again.append(sample)
            else:
                said = answer.get("raised", "").partition(":")[0]
                why = f"{_NOT_REPLAYED} ({said})" if said else _NOT_REPLAYED
                self._found.left_out[sample["variant"]] = answer.get("why", why)
        return made + (self._made_on(baseline, again) if again else [])

    def _add_failure(self, sample: Entry, answer: Entry) -> None:
        theirs = self._after.places.get(sample["place"])
        is_misuse = answer.get("raised", "").startswith(("AttributeError", "TypeError"))
        has_passed = not theirs["raised"] if theirs else is_misuse
        if "raised" in answer and sample["kind"] == "inner" and has_passed:
            why = "torch's own code calls it in another way on the candidate"
            self._found.left_out[sample["variant"]] = why
            return
        kind: Kind = "raises" if "raised" in answer else "crashes"
        what = answer.get("raised") or answer["failure"].title
        summary = f"It raises {what}" if kind == "raises" else f"It ends in: {what}"
        if sample["checkpoint"]:
            kind, summary = "checkpoint", f"What the baseline saved does not load: {what}"
        found = difference(
            sample["function"],
            kind,
            sample["lines"],
            summary.rstrip(". "),
            before="works",
            after=what,
        )
        self._found.causes.append((sample["first"], sample))
        self._claim(found, sample, None)

    def _add_change(self, sample: Entry, change: Entry) -> None:
        kinds: dict[str, Kind] = {"whole": "diverges", "checkpoint": "checkpoint"}
        kind = "random" if change.get("is_random") else kinds.get(sample["kind"], "values")
        summary, facts = describe_change(sample, change)
        aspect = aspect_of(change["part"]) if kind == "values" else ""
        found = difference(sample["function"], kind, sample["lines"], summary, aspect, **facts)
        self._claim(found, sample, change)

    def _claim(self, found: Difference, sample: Entry, change: Entry | None) -> None:
        if self._is_avoided(sample):
            self._found.left_out[sample["variant"]] = "the job does not call it on the candidate"
            return
        claim = self._found.claims.setdefault(found.id, Claim(found, []))
        claim.difference.add_lines(sample["lines"])
        self._found.variants[found.id].append(sample["variant"])
        if len(claim.scripts) < _MOST_SCRIPTS:
            script = self.script(sample)
            claim.scripts.append(script.gives(change) if change else script.completes())

    def _is_avoided(self, sample: Entry) -> bool:
        """As when a library goes by torch's version. It takes a whole run to know that."""
        after = self._after
        if after.was_cut or after.problem or any(test.failures for test in after.tests.values()):
            return False
        # By the user's line alone, since a library's lines move when it is upgraded too.
        return _use_of(sample) in self._unused


def _use_of(entry: Entry) -> tuple[str, str]:
    return entry["function"].rpartition(".")[2], line_of(entry)


def line_of(entry: Mapping[str, Any]) -> str:
    """The user's line of a sample, a place or a warning."""
    return "{}:{}".format(*entry["lines"][0][:2]) if entry["lines"] else ""


def _size(sample: Entry) -> int:
    return sum(math.prod(tensor["stored_shape"]) for tensor in sample["tensors"])


def _load_with(sample: Entry, options: Mapping[str, bool]) -> None:
    given = "".join(f", {name}={value}" for name, value in options.items())
    sample["statements"] = [f"result = torch.load(checkpoint{given})"]
