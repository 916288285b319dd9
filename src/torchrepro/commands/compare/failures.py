"""What a job raises or warns of on the candidate alone, and no replayed call accounts for."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence

from torchrepro.commands.compare.calls import Replayed, line_of
from torchrepro.commands.compare.proofs import Claim
from torchrepro.commands.compare.scripts import CallScript, job_script
from torchrepro.core.results.differences import Difference, Kind, difference
from torchrepro.core.results.frames import installed_name, is_users
from torchrepro.core.results.model import Attempt
from torchrepro.engine.cases import Case
from torchrepro.engine.observing import Job, Run
from torchrepro.engine.recording import Entry

_FAILING: tuple[Kind, ...] = ("raises", "crashes", "checkpoint")
_MOST_TESTS_TRIED = 2  # for one difference


def new_failures(job: Job, before: Run, after: Run, known: Sequence[Difference]) -> list[Claim]:
    """Tests that fail in the same function, or else at the same line, are one difference."""
    claims: dict[str, Claim] = {}
    for case, failure in _only_on_the_candidate(job, before, after):
        lines = _lines(failure)
        names = {f"{file}:{number}" for file, number, _ in lines}
        said = failure.message.partition("\n")[0][:100]
        if any(
            one.kind in _FAILING and (names & {*one.where} or (said and said in one.after))
            for one in known
        ):
            continue
        there = [place for place in after.places.values() if line_of(place) in names]
        blamed = [place for place in there if place["raised"]]
        blamed += [place for place in there if place["function"] == "torch.load"]
        function = (
            blamed[0]["function"] if blamed else lines[0][0] if after.suite and lines else job.name
        )
        kind: Kind = "raises" if failure.outcome in ("exception", "exit") else "crashes"
        summary = f"{case.name} fails: {failure.title}"
        found = difference(function, kind, lines, summary, before="works", after=failure.title)
        claim = claims.setdefault(found.id, Claim(found, []))
        claim.difference.add_lines(lines)
        if len(claim.scripts) < _MOST_TESTS_TRIED:
            claim.scripts.append(job_script(case, ["sys.exit(run.status)"], **job.settings))
    return list(claims.values())


def _only_on_the_candidate(job: Job, before: Run, after: Run) -> Iterator[tuple[Case, Attempt]]:
    if after.failure and not before.failure:
        yield job.cases["candidate"], after.failure
    for name, result in after.tests.items():
        earlier = before.tests.get(name)
        has_passed = earlier.status == "clean" if earlier else not before.was_cut
        if after.suite and result.failures and has_passed:
            case = after.suite.case_of(name)
            yield dataclasses.replace(case, observing=None), result.distinct_failures[0]


def _lines(failure: Attempt) -> list[tuple[str, int, str]]:
    """The user's innermost line, and that of the library that it called, if any."""
    frames = [frame for stack in failure.stacks[:1] for frame in stack.python]
    frames = [frame for frame in frames if "/inside/compare/" not in frame.file]
    own = next((index for index, frame in enumerate(frames) if is_users(frame.file)), len(frames))
    libraries = [
        one for one in frames[:own] if "-packages/" in one.file and "/torch/" not in one.file
    ]
    return [
        (
            installed_name(frame.file) or frame.file.removeprefix(os.getcwd() + "/"),
            frame.line,
            frame.source,
        )
        for frame in (*frames[own : own + 1], *libraries[:1])
    ]


def new_warnings(
    job: Job, before: Run, after: Run, replayed: Replayed, script: Callable[[Entry], CallScript]
) -> list[Claim]:
    """A warning is new if the baseline gave none of its category at the user's line."""
    old = {(line_of(one), one["category"]) for one in before.entries("warnings")}
    old_texts = {one["text"] for one in before.entries("warnings")}
    reached = set(map(line_of, before.places.values()))
    claims: dict[str, Claim] = {}
    for warning in after.entries("warnings"):
        key = line, category = line_of(warning), warning["category"]
        if key in old or warning["text"] in old_texts or (before.was_cut and line not in reached):
            continue
        sample = replayed.warned.get(key)
        function = sample["function"] if sample else warning["function"] or job.name
        said = f"{category}: {warning['text']}"
        found = difference(function, "warning", warning["lines"], said.rstrip(". "), after=said)
        check = [f"assert not run.warned({category!r}, {line!r})"]
        whole = job_script(job.cases["candidate"], check, role="follow", **job.settings)
        whole.confirmations = 0  # it makes the very runs that were compared
        scripts = [script(sample).is_silent(category), whole] if sample else [whole]
        claims.setdefault(found.id, Claim(found, scripts)).difference.add_lines(warning["lines"])
    return list(claims.values())
