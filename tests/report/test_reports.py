"""JUnit and Markdown, each read back by a parser, and the results that the other tests share."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import JUnitXml
from markdown_it import MarkdownIt

from torchrepro.core.decisions.verdict import exit_status
from torchrepro.core.results import model
from torchrepro.core.results.model import Attempt, Build, Gate, GateFinding, Result, Results
from torchrepro.report import html, junit, markdown, wording
from torchrepro.report.stored import schema

SCHEMA = Path(__file__).parents[2] / "docs" / "results.schema.json"
HOSTILE = (
    "</script><img src=x onerror=alert(1)>\n::error::x\n  ::stop-commands::y ##[error]z\n"
    "```\n``\x1b[0m`\n# title\n</details> @octocat #1 [a](b) | \\| ]]> <!-- \x00 \ufffe"
    " [[ATTACHMENT|file]]"
)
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
    return Results(results=[result(f"case_{v}", v) for v in verdicts], **fields)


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
    return Results(results=results, gate=Gate(passed=passed, findings=findings, **lists, **builds))


def bisect_of(text="it broke", conclusive=True):
    steps = [
        model.BisectStep(torch="2.1.0", order=2, attempts=29),
        model.BisectStep(torch="2.2.0", order=3, failures=2, attempts=5),
        model.BisectStep(torch="2.3.0", order=1, untested=text),
    ]
    texts = dict.fromkeys(("target", "signature", "happens", "script", "compare_url"), text)
    bisect = model.Bisect(
        good="2.1.0", bad="2.2.0", conclusive=conclusive, steps=steps, notes=[text], **texts
    )
    return Results(results=[result("train", "unexpected", "2.2.0", text)], bisect=bisect)


def every_kind(text):
    verdicts = ("unexpected", "known", "skipped", "inconclusive", "not-reproduced")
    finding = model.CheckFinding(repro=text, state="affected", basis="measured", explanation=text)
    check = model.Check(
        affected=[text], unaffected=[], unknown=[], build=Build(python=text), findings=[finding]
    )
    ran = [result(text, v, text, text, area=text, reports=[text]) for v in verdicts]
    alike = model.Resemblance(repro=text, strength="strong", because=text, reports=[text])
    places = {text: [text]}
    ranked = model.Ranked(
        torch=text, python=text, relevant=places, missing_api=places, affected=[text], unknown=[]
    )
    reduce = model.Reduce(
        lines_before=9, lines_after=2, candidates=5, confirmed=True, path=text, script=text
    )
    triage = model.Triage(
        known=text, good=None, bad=None, files=[text, text], searches=[bisect_of(text).bisect]
    )
    return {
        "match": Results(command="match", match=model.Match(candidates=[alike], seen=text)),
        "rank": Results(
            command="rank", rank=model.Rank(releases=[ranked]), code=model.CodeRead(files=1)
        ),
        "triage": Results(command="triage", results=ran[:2], reduce=reduce, triage=triage),
        "run": Results(results=ran, errors=[text]),
        "gate": gate_of(text, **{text: "new", "other case": "waived"}),
        "bisect": bisect_of(text),
        "check": Results(check=check),
        "explore": Results(explore=model.Explore(smallest={text: 2})),
        "plan": Results(cells=[model.PlannedCell(python=text, torch=text, backend=text)]),
    }


def junit_outcomes(results):
    cases = [
        case for suite in JUnitXml.fromstring(junit.render(results).encode()) for case in suite
    ]
    return {case.name: [(type(r).__name__, r.type) for r in case.result] for case in cases}


def tokens(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def shape(text):
    return [(token.type, token.content * (token.type == "html_block")) for token in tokens(text)]


def assert_only_words_outside_code(text):
    for token in tokens(text):
        for child in token.children or []:
            assert child.type in ("text", "code_inline", "strong_open", "strong_close")
            assert child.type != "text" or not re.search(r"[@#<\[]|://|:\w+:", child.content)


def assert_no_workflow_command(text):
    assert not re.search(r"(?m)^\s*::|##\[", text)


def test_junit_tells_known_failures_from_passes_skips_and_new_ones():
    results = run_of("ok", "known", "unexpected", "not-reproduced", "skipped", "inconclusive")
    assert junit_outcomes(results) == {
        "case_ok": [],
        "case_known": [("Skipped", "known")],
        "case_unexpected": [("Failure", "unexpected")],
        "case_not-reproduced": [("Skipped", "not-reproduced")],
        "case_skipped": [("Skipped", "skipped")],
        "case_inconclusive": [("Error", "inconclusive")],
    }
    report = JUnitXml.fromstring(junit.render(results).encode())
    assert (report.tests, report.failures, report.errors, report.skipped) == (6, 1, 1, 3)


def test_junit_of_a_gate_follows_its_findings():
    assert junit_outcomes(gate_of(a="new", b="persisting", c="waived", d="fixed")) == {
        "a": [("Failure", "new")],
        "b": [("Skipped", "persisting")],
        "c": [("Skipped", "waived")],
        "d": [],
    }


@pytest.mark.parametrize(
    "results",
    [
        run_of(),
        run_of("ok", "known", "not-reproduced"),
        run_of("not-reproduced", strict=True),
        run_of("skipped"),
        run_of("ok", complete=False),
        run_of("ok", errors=["the disk is full"]),
        run_of(shard=model.Shard(index=2, count=2, plan="p")),
        gate_of(a="inconclusive"),
        gate_of(a="persisting", b="clean"),
        Results(gate=Gate(passed=False, new=["a"])),
        Results(gate=Gate(passed=True, unchanged=True)),
        bisect_of(conclusive=False),
        *every_kind("plain").values(),
    ],
)
def test_junit_is_red_exactly_when_the_exit_status_is(results):
    kinds = {kind for outcome in junit_outcomes(results).values() for kind, _ in outcome}
    assert bool(kinds & {"Failure", "Error"}) == bool(exit_status(results))


@pytest.mark.parametrize("kind", every_kind("plain"))
def test_foreign_text_stays_text(kind):
    hostile, plain = every_kind(HOSTILE)[kind], every_kind("plain")[kind]
    assert list(junit_outcomes(hostile).values()) == list(junit_outcomes(plain).values())
    assert "[[ATTACHMENT|" not in junit.render(hostile)
    assert shape(markdown.render(hostile)) == shape(markdown.render(plain))
    assert_only_words_outside_code(markdown.render(hostile))
    assert "<img" not in html.render(hostile)
    for report in (junit, markdown, html):
        assert_no_workflow_command(report.render(hostile))


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*"`|\\\n\r *_~<>@#:-=1.a", "\x1b[0m", "```"])).map("".join))
def test_no_mix_of_markup_changes_the_shape_of_markdown(markup):
    text = markdown.render(every_kind(markup + "x")["gate"])
    assert shape(text) == shape(markdown.render(every_kind("x")["gate"]))
    assert_only_words_outside_code(text)


def test_markdown_of_a_gate_leads_with_the_verdict_then_shows_both_sides():
    text = markdown.render(gate_of(old="persisting", fresh="new"))
    assert text.startswith("## Gate blocked: 1 new failure.\n")
    assert "| New | `fresh` | clean 0/1 | crash 1/1 | it broke |\n| Persisting | `old` |" in text


def test_markdown_of_a_bisection_holds_the_script_as_it_is():
    results = bisect_of()
    results.bisect.script = '"""Use ```torch```."""\n\n@torch.compile\ndef f(): ...\n'
    text = markdown.render(results)
    assert text.startswith("## Broke between 2.1.0 and 2.2.0.\n")
    assert "| `2.2.0` | 2 of 5 | **bad** |" in text
    assert [t.content for t in tokens(text) if t.info == "python"] == [results.bisect.script]


def test_markdown_is_cut_between_blocks_to_fit_a_comment():
    failures = [result(f"case{n}", "unexpected", text="\U0001f4a5" * 5000) for n in range(90)]
    text = markdown.render(Results(results=failures))
    assert 50_000 < len(text.encode()) <= 65_536
    assert text.startswith("## Failed: 90 unexpected.\n")
    assert text.count("<details>") == text.count("</details>") > 0
    assert tokens(text)[-2].content.startswith("_The rest does not fit")


def test_a_recursion_is_folded_so_that_its_caller_shows():
    frames = [model.NativeFrame(function=name, library="lib") for name in ["f"] * 60 + ["main"]]
    assert wording.stack_lines(model.Stack(native=frames), most=8)[1:] == [
        "  native  f (lib)",
        "  native  ... 59 more times",
        "  native  main (lib)",
    ]


def test_the_schema_in_the_docs_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(schema()), "see docs/architecture.md"


def test_a_real_run_of_a_hostile_script_gives_sound_reports(cli, tmp_path):
    script = tmp_path / "<b>@octocat|`.py"
    junk = b"\xff\xfe\x00 \xed\xa0\x80\n</script><img src=x onerror=alert(1)>\n::error::x\n"
    script.write_text(f"import os\nos.write(1, {junk!r})\nos.abort()\n")
    files = {kind: tmp_path / f"out.{kind}" for kind in ("junit", "markdown", "html")}
    flags = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    finished = cli("run", script, "--python", sys.executable, *flags)
    assert finished.status == 1

    jsonschema.validate(finished.data, json.loads(SCHEMA.read_text()))
    [[case]] = JUnitXml.fromfile(str(files["junit"]))
    assert case.name == script.stem
    assert "<img src=x onerror=alert(1)>" in case.result[0].text
    assert_only_words_outside_code(files["markdown"].read_text())
    assert "<img" not in files["html"].read_text()
    for text in (finished.output, *(path.read_text() for path in files.values())):
        assert_no_workflow_command(text)
