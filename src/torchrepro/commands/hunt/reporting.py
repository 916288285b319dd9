"""Says of each finding whether it is known, bisects it, and leaves its files for the user."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchrepro.catalogue.known import failure_in, wrong_result_in
from torchrepro.catalogue.targets import Target
from torchrepro.commands.bisect.request import BisectRequest
from torchrepro.commands.bisect.work import search
from torchrepro.commands.compare.model import waive
from torchrepro.commands.compare.publishing import bisect_command, bisect_request, publish
from torchrepro.commands.context import Context
from torchrepro.commands.hunt import upstream
from torchrepro.commands.hunt.answer import HuntAnswer
from torchrepro.commands.hunt.causes import Proven
from torchrepro.commands.hunt.findings import distinct, order
from torchrepro.commands.hunt.model import Finding
from torchrepro.commands.hunt.request import HuntRequest
from torchrepro.core.errors import TorchreproError
from torchrepro.core.usage.project import Usage
from torchrepro.engine.cases import Case


class Reporter:
    def __init__(
        self, request: HuntRequest, context: Context, cases: Mapping[str, Case], answer: HuntAnswer
    ) -> None:
        self._request, self._context, self._cases, self._answer = request, context, cases, answer
        self._out = (request.out or context.engine.logbook.folder).absolute()

    def report(
        self,
        proven: Sequence[Proven],
        unconfirmed: list[Finding],
        lines: Mapping[str, list[str]],
        usage: Usage | None,
    ) -> None:
        """`lines` are the user's, by function."""
        hunt, waivers = self._answer.hunt, self._context.project.settings.waivers
        assert hunt.candidate
        for one in proven:
            one.finding.known = self._known_as(one)
        proven = distinct(proven)
        for finding in (*(one.finding for one in proven), *unconfirmed):
            waive(finding, finding.ids, waivers, hunt.candidate.torch, datetime.date.today())
        for finding in (one.finding for one in proven):
            places = [at for id in finding.ids for at in lines[id.rpartition(":")[0]]]
            finding.sources = {place: usage.quoted[place] for place in places} if usage else {}
            finding.where = list(finding.sources)
            finding.script = publish(Path(finding.script or ""), self._out)[".py"]
            finding.bisect = bisect_command(finding.script, self._cases)
        hunt.differences = sorted((one.finding for one in proven), key=order)
        hunt.unconfirmed = sorted(unconfirmed, key=order)
        for finding in hunt.unconfirmed:
            finding.script = publish(Path(finding.script or ""), self._out / "unconfirmed")[".py"]
        if self._request.bisect:
            self._bisect([finding for finding in hunt.differences if finding.blocks])
        for one in proven:
            if one.finding.blocks:
                self._write_report(one)

    def _known_as(self, proven: Proven) -> str | None:
        """Other values are a known wrong result only if a reference says which build is wrong.

        An overwritten input has no reference, and needs none.
        """
        finding, hunt = proven.finding, self._answer.hunt
        if finding.kind in ("raises", "crashes"):
            strong = self._context.strongly_resembled(proven.failed)
            return strong or failure_in(proven.failed, self._context.own_targets)
        builds = [hunt.candidate, hunt.baseline]
        wrong, right = builds[::-1] if finding.wrong == "baseline" else builds
        is_wrong = finding.wrong or finding.id.endswith(":input")
        if not (is_wrong and wrong and finding.script):
            return None
        return wrong_result_in(finding.script, wrong, right, self._context.own_targets)

    def _bisect(self, findings: Sequence[Finding]) -> None:
        answer, context = self._answer, self._context
        asked = bisect_request(self._cases)
        if findings and not asked:
            answer.notes.append("Nothing was bisected, since that takes builds from an index.")
        for finding in findings if asked else ():
            if not answer.complete or context.engine.is_stopping:
                break
            context.progress.say(f"Bisecting {finding.id}")
            script = Path(finding.script or "").absolute()
            try:
                found = search(BisectRequest.of(asked), context, Target(script.stem, script))
                finding.came, answer.complete = found.bisect, found.complete
            except TorchreproError as error:
                answer.errors.append(f"{finding.id} could not be bisected: {error}")
            except KeyboardInterrupt:
                answer.complete = False

    def _write_report(self, proven: Proven) -> None:
        finding, script = proven.finding, Path(proven.finding.script or "")
        draft = proven.folder / f"{script.stem}.md"
        text = upstream.render(
            finding, script.read_text(encoding="utf-8"), proven.failure, self._answer.hunt
        )
        draft.write_text(text, encoding="utf-8")
        finding.report = publish(draft, self._out)[".md"]
