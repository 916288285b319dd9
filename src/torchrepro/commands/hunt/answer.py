"""What `hunt` answers, and how that is shown."""

import dataclasses
from collections.abc import Iterator

from torchrepro.commands.answer import Results
from torchrepro.commands.compare.view import card_of, case_of
from torchrepro.commands.hunt.model import Finding, Hunt
from torchrepro.commands.hunt.upstream import came_in_words
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.text import counted, series
from torchrepro.report.view import Block, Card, JUnitCase, Section, Text, View

_MOST_NAMED = 6


class HuntAnswer(Results):
    hunt: Hunt

    def own_status(self) -> int:
        if any(finding.blocks for finding in self.hunt.differences):
            return FINDING
        return COULD_NOT_TELL if _doubts(self.hunt) else NOTHING_WRONG

    def own_view(self) -> View:
        hunt, doubts = self.hunt, "; ".join(_doubts(self.hunt))
        new = sum(finding.blocks for finding in hunt.differences)
        made = f"{counted(hunt.valid, 'valid call')} of {counted(hunt.functions, 'function')}"
        headline = (
            f"Nothing new in {made}.",
            f"{counted(new, 'new finding')} in {made}.",
            f"Could not tell: {doubts}." if doubts else "Could not tell.",
        )[self.exit_status]
        whole = JUnitCase("hunt", "calls", "inconclusive" if doubts else "ok", doubts or made)
        cases = [*(case_of(finding, "hunt") for finding in hunt.differences), whole]
        return View(headline, list(_blocks(hunt)), cases)


def _doubts(hunt: Hunt) -> list[str]:
    """Why finding nothing would not be a pass."""
    doubts = [] if hunt.valid else ["no call was valid"]
    if hunt.not_reached:
        doubts.append(f"it ended before {counted(len(hunt.not_reached), 'function')} had a call")
    if unsettled := sum(finding.blocks for finding in hunt.unconfirmed):
        doubts.append(f"{counted(unsettled, 'call')} went wrong, which no script confirms")
    return doubts


def _blocks(hunt: Hunt) -> Iterator[Block]:
    if hunt.candidate:
        start = f"From {hunt.baseline.label} to" if hunt.baseline else "On"
        yield Text(f"{start} {hunt.candidate.label}", "strong")
    new = [finding for finding in hunt.differences if finding.blocks]
    usual, unusual = ([one for one in new if bool(one.unusual) == is_so] for is_so in (False, True))
    yield Section("In ordinary calls", len(usual), [*map(_card, usual)], "bad")
    yield Section("With unusual inputs", len(unusual), _briefly(unusual), "bad")
    others = [finding for finding in hunt.differences if not finding.blocks]
    yield Section("Known, waived or not blocking", len(others), _briefly(others), "notice")
    unconfirmed = _briefly(hunt.unconfirmed)
    yield Section("Not confirmed by a script", len(hunt.unconfirmed), unconfirmed, "notice")
    yield Text("", media=("terminal",))
    if hunt.seen_again:
        yield Text(f"Reported before: {_some(hunt.seen_again)}.", wraps=True)
    if hunt.not_tried:
        yield Text(f"No valid call was made of {_some(hunt.not_tried)}.", wraps=True)
    if hunt.not_reached:
        yield Text(f"A larger --budget would reach {_some(hunt.not_reached)}.", wraps=True)
    if hunt.lone_crashes:
        why = "the call did not crash again alone, or crashes a baseline too"
        yield Text(f"Not counted, since {why}: {_some(hunt.lone_crashes)}.", wraps=True)
    made = f"Made {counted(hunt.calls, 'call')}, and held {hunt.compiled:,} against torch.compile."
    yield Text(f"{made} --seed {hunt.seed} repeats them.", wraps=True)


def _card(finding: Finding) -> Card:
    card = card_of(finding)
    before = {
        "Call": finding.call,
        "Takes": series(finding.unusual) if finding.unusual else "",
        "Reference": finding.reference,
        "Also in": _some(finding.other_functions),
    }
    after = {"Came": came_in_words(finding), "Report": finding.report or ""}
    return dataclasses.replace(card, facts=before | dict(card.facts) | after)


def _briefly(findings: list[Finding]) -> list[Card]:
    """A terminal has a line for each, and the other reports all."""
    cards = []
    for one in findings:
        at = f" at {', '.join(one.where[:2])}" if one.where else ""
        said = (
            f"known as {one.known}"
            if one.known
            else f"waived: {one.waiver}"
            if one.waived
            else one.summary[:160]
        )
        script = {"Script": one.script or ""}
        cards.append(
            Card(one.id + at, summary=said, facts=script, is_brief=True, media=("terminal",))
        )
        cards.append(dataclasses.replace(_card(one), media=("page", "markdown")))
    return cards


def _some(names: list[str]) -> str:
    more = [f"{len(names) - _MOST_NAMED} more"] if names[_MOST_NAMED:] else []
    return series([*names[:_MOST_NAMED], *more]) if names else ""
