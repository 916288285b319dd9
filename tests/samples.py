"""Answers of each command, made up for the tests of reports."""

from operator import methodcaller

from torchrepro.commands.bisect.answer import Bisect, BisectAnswer, BisectStep
from torchrepro.commands.check.answer import CheckAnswer
from torchrepro.commands.check.model import Check, CheckFinding
from torchrepro.commands.explore.answer import Explore, ExploreAnswer
from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.model import Gate, GateFinding
from torchrepro.commands.match.answer import Match, MatchAnswer
from torchrepro.commands.plan.answer import PlanAnswer, PlannedCell
from torchrepro.commands.rank.answer import Rank, RankAnswer, Ranked
from torchrepro.commands.reduce.answer import Reduce
from torchrepro.commands.relevance import CodeRead
from torchrepro.commands.run.answer import RunAnswer
from torchrepro.commands.triage.answer import Triage, TriageAnswer
from torchrepro.core.results import model
from torchrepro.core.results.model import Attempt, Build, Result

HOSTILE = (
    "</script><img src=x onerror=alert(1)>\n::error::x\n  ::stop-commands::y ##[error]z\n"
    "```\n``\x1b[0m`\n# title\n</details> @octocat #1 [a](b) | \\| ]]> <!-- \x00 \ufffe"
    " [[ATTACHMENT|file]]"
)
as_html, as_junit, as_markdown = (methodcaller("render", k) for k in ("html", "junit", "markdown"))
STATUSES = {"ok": "clean", "not-reproduced": "clean", "skipped": "skipped", "inconclusive": "error"}


def result(repro, verdict="ok", torch="2.3.1", text="it broke", **fields):
    status = STATUSES.get(verdict, "reproduced")
    stack = model.Stack(
        threads=[text],
        python=[model.PythonFrame(function="step", file="train.py", line=7, source=text)],
        native=[model.NativeFrame(function="pthreadpool_destroy", library=text)],
    )
    crash = Attempt(outcome="crash", matched=True, title=text, output=text, stacks=[stack])
    attempts = {"clean": [Attempt(outcome="clean")], "reproduced": [crash]}.get(status, [])
    usual = {"attempts": attempts, "summary": text, "title": text, "rerun": f"rerun {repro}"}
    build = Build(python="3.12.1", torch=torch)
    return Result(repro=repro, build=build, status=status, verdict=verdict, **usual | fields)


def run_of(*verdicts, **fields):
    return RunAnswer(results=[result(f"case_{v}", v) for v in verdicts], **fields)


def gate_of(text="it broke", **categories):
    """Each keyword names a case and gives its category."""
    findings, results, lists = [], [], {}
    for case, category in categories.items():
        texts = dict.fromkeys(("explanation", "happens", "workaround", "bisect", "waiver"), text)
        findings.append(GateFinding(case=case, category=category, reports=[text], **texts))
        lists.setdefault(category, []).append(case)
        before = "known" if category in ("fixed", "persisting") else "ok"
        after = "known" if category in ("new", "persisting", "waived") else "ok"
        results.append(result(case, before, "2.9.0", text, side="baseline"))
        results.append(result(case, after, "2.10.0", text, side="candidate"))
    builds = {result.side: result.build for result in results}
    passed = not {"new", "inconclusive"} & set(lists)
    return GateAnswer(
        results=results, gate=Gate(passed=passed, findings=findings, **lists, **builds)
    )


def bisect_of(text="it broke", conclusive=True):
    steps = [
        BisectStep(torch="2.1.0", order=2, attempts=29),
        BisectStep(torch="2.2.0", order=3, failures=2, attempts=5),
        BisectStep(torch="2.3.0", order=1, untested=text),
    ]
    texts = dict.fromkeys(("target", "signature", "happens", "script", "compare_url"), text)
    bisect = Bisect(
        good="2.1.0", bad="2.2.0", conclusive=conclusive, steps=steps, notes=[text], **texts
    )
    return BisectAnswer(results=[result("train", "unexpected", "2.2.0", text)], bisect=bisect)


def every_kind(text):
    verdicts = ("unexpected", "known", "skipped", "inconclusive", "not-reproduced")
    finding = CheckFinding(repro=text, state="affected", basis="measured", explanation=text)
    check = Check(
        affected=[text], unaffected=[], unknown=[], build=Build(python=text), findings=[finding]
    )
    ran = [result(text, v, text, text, area=text, reports=[text]) for v in verdicts]
    alike = model.Resemblance(repro=text, strength="strong", because=text, reports=[text])
    places = {text: [text]}
    ranked = Ranked(
        torch=text, python=text, relevant=places, missing_api=places, affected=[text], unknown=[]
    )
    reduce = Reduce(
        lines_before=9, lines_after=2, candidates=5, confirmed=True, path=text, script=text
    )
    triage = Triage(
        known=text, good=None, bad=None, files=[text, text], searches=[bisect_of(text).bisect]
    )
    return {
        "match": MatchAnswer(match=Match(candidates=[alike], seen=text)),
        "rank": RankAnswer(rank=Rank(releases=[ranked]), code=CodeRead(files=1)),
        "triage": TriageAnswer(results=ran[:2], reduce=reduce, triage=triage),
        "run": RunAnswer(results=ran, errors=[text]),
        "gate": gate_of(text, **{text: "new", "other case": "waived"}),
        "bisect": bisect_of(text),
        "check": CheckAnswer(check=check),
        "explore": ExploreAnswer(explore=Explore(smallest={text: 2})),
        "plan": PlanAnswer(cells=[PlannedCell(python=text, torch=text, backend=text)]),
    }
