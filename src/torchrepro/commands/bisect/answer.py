"""What `bisect` answers, and how that is shown."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from torchrepro.commands.answer import Part, Results
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, NOTHING_WRONG
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted, percent
from torchrepro.report.view import (
    Block,
    Card,
    Table,
    Template,
    Text,
    Verbatim,
    View,
)


class BisectStep(Part):
    """One build that was tried; steps stand in version order."""

    torch: str
    order: int = Field(description="1 for the first build tried")
    failures: int = 0
    attempts: int = 0
    untested: str | None = None
    git_version: str | None = None


class Bisect(Part):
    good: str | None
    bad: str | None
    untested: list[str] = []
    confidence: float = 0
    installed: int = 0
    conclusive: bool = False
    finds: Literal["regression", "fix"] = "regression"
    target: str = ""
    python: str = ""
    signature: str = ""
    happens: str = ""
    steps: list[BisectStep] = []
    good_revision: str | None = None
    bad_revision: str | None = None
    compare_url: str | None = None
    notes: list[str] = []
    script: str | None = Field(None, description="The text of the script")


class BisectAnswer(Results):
    bisect: Bisect

    def own_status(self) -> int:
        return NOTHING_WRONG if self.bisect.conclusive else COULD_NOT_TELL

    def own_view(self) -> View:
        bisect, is_fix = self.bisect, self.bisect.finds == "fix"
        ends = f"{bisect.bad} and {bisect.good}" if is_fix else f"{bisect.good} and {bisect.bad}"
        between = "between" if bisect.conclusive else "somewhere between"
        headline = f"{'Fixed' if is_fix else 'Broke'} {between} {ends}."
        on_build = {str(result.build.torch).partition("+")[0]: result for result in self.results}
        blocks = [self._card(on_build), Text("", media=("terminal",)), *timeline(bisect, on_build)]
        if bisect.script:
            blocks.append(
                Verbatim(bisect.script, "To reproduce", "python", media=("markdown", "page"))
            )
        return View(
            headline if bisect.good and bisect.bad else "Bisection could not tell.",
            blocks,
            tone="good" if is_fix else "bad",
            notes=bisect.notes,
        )

    def _card(self, on_build: dict[str, Result]) -> Card:
        bisect = self.bisect
        failed = next((result for result in self.results if result.matches), None)
        result = on_build.get((bisect.bad or "").partition("+")[0], failed)
        facts = {
            "Signature": bisect.signature,
            "Python": bisect.python,
            "Good build": bisect.good,
            "Good commit": bisect.good_revision,
            "Bad build": bisect.bad,
            "Bad commit": bisect.bad_revision,
            "Commits between": bisect.compare_url,
            "Could not be tested": ", ".join(bisect.untested),
        }
        if bisect.good and bisect.bad:
            sure = percent(bisect.confidence)
            facts["Confidence"] = f"{sure} that the change lies between these builds"
        failures = result.distinct_failures if result else []
        return Card(
            bisect.target,
            title=bisect.happens,
            facts={label: text or "" for label, text in facts.items()},
            resembles=result.resembles if result else (),
            commands={"Rerun": result.rerun} if result else {},
            result=result,
            failure=next((one for one in failures if one.matched), None),
        )


def timeline(bisect: Bisect, on_build: dict[str, Result]) -> Iterator[Block]:
    """The builds that were tried. Those in `on_build` can be opened on a page."""
    yield Template(name=f"{__package__}/timeline.html", values={"bisect": bisect, "on": on_build})
    shown: list[list[str | Text]] = []
    pasted: list[list[str | Text]] = []
    for step in bisect.steps:
        role = {bisect.good: "good", bisect.bad: "bad"}.get(step.torch, "")
        torch, count = Text(step.torch, is_code=True), f"{step.failures} of {step.attempts}"
        if step.untested:
            shown.append(
                [torch, str(step.order), "-", f"untested: {step.untested.splitlines()[0]}"]
            )
            pasted.append([torch, "untested", step.untested])
        else:
            failed = Text(count, "bad" if step.failures else "good")
            shown.append([torch, str(step.order), failed, role and f"<- {role}"])
            pasted.append([torch, count, Text(role, "strong")])
    yield Table(("torch", "step", "failed", ""), shown, media=("terminal",))
    yield Table(("torch", "Failed", ""), pasted, media=("markdown",))


class Bisections(Results):
    """The answer of `bisect --unexpected`, which has one search for each case and is not stored."""

    each: list[BisectAnswer] = []

    def own_status(self) -> int:
        return COULD_NOT_TELL if any(one.exit_status for one in self.each) else NOTHING_WRONG

    def own_view(self) -> View:
        blocks: list[Block] = []
        for view in (one.view() for one in self.each):
            said = (*view.notes, *view.errors, f"{view.headline}\n")
            blocks += [*view.blocks, *map(Text, said)]
        searched = f"Searched for {counted(len(self.each), 'unexpected failure')}."
        return View(searched if self.each else "Nothing was unexpected.", blocks, tone="strong")

    def render(self, kind: str) -> str:
        from torchrepro.report import markdown

        room = markdown.COMMENT_LIMIT // max(1, len(self.each)) - 1
        parts = [markdown.render(one.view(), room) for one in self.each]
        return "\n".join(parts) or "Nothing was unexpected.\n"
