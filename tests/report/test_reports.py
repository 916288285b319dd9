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
from results_schema import schema
from samples import (
    HOSTILE,
    as_html,
    as_junit,
    as_markdown,
    bisect_of,
    every_kind,
    gate_of,
    result,
    run_of,
)

from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.model import Gate
from torchrepro.commands.run.answer import RunAnswer
from torchrepro.core.results import model
from torchrepro.report import wording

SCHEMA = Path(__file__).parents[2] / "docs" / "results.schema.json"


def junit_outcomes(results):
    cases = [case for suite in JUnitXml.fromstring(as_junit(results).encode()) for case in suite]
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
    report = JUnitXml.fromstring(as_junit(results).encode())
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
        GateAnswer(gate=Gate(passed=False, new=["a"])),
        GateAnswer(gate=Gate(passed=True, unchanged=True)),
        bisect_of(conclusive=False),
        *every_kind("plain").values(),
    ],
)
def test_junit_is_red_exactly_when_the_exit_status_is(results):
    kinds = {kind for outcome in junit_outcomes(results).values() for kind, _ in outcome}
    assert bool(kinds & {"Failure", "Error"}) == bool(results.exit_status)


@pytest.mark.parametrize("kind", every_kind("plain"))
def test_foreign_text_stays_text(kind):
    hostile, plain = every_kind(HOSTILE)[kind], every_kind("plain")[kind]
    assert list(junit_outcomes(hostile).values()) == list(junit_outcomes(plain).values())
    assert "[[ATTACHMENT|" not in as_junit(hostile)
    assert shape(as_markdown(hostile)) == shape(as_markdown(plain))
    assert_only_words_outside_code(as_markdown(hostile))
    assert "<img" not in as_html(hostile)
    for report in ("junit", "markdown", "html"):
        assert_no_workflow_command(hostile.render(report))


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*"`|\\\n\r *_~<>@#:-=1.a", "\x1b[0m", "```"])).map("".join))
def test_no_mix_of_markup_changes_the_shape_of_markdown(markup):
    text = as_markdown(every_kind(markup + "x")["gate"])
    assert shape(text) == shape(as_markdown(every_kind("x")["gate"]))
    assert_only_words_outside_code(text)


def test_markdown_of_a_gate_leads_with_the_verdict_then_shows_both_sides():
    text = as_markdown(gate_of(old="persisting", fresh="new"))
    assert text.startswith("## Gate blocked: 1 new failure.\n")
    assert "| New | `fresh` | clean 0/1 | crash 1/1 | it broke |\n| Persisting | `old` |" in text


def test_markdown_of_a_bisection_holds_the_script_as_it_is():
    results = bisect_of()
    results.bisect.script = '"""Use ```torch```."""\n\n@torch.compile\ndef f(): ...\n'
    text = as_markdown(results)
    assert text.startswith("## Broke between 2.1.0 and 2.2.0.\n")
    assert "| `2.2.0` | 2 of 5 | **bad** |" in text
    assert [t.content for t in tokens(text) if t.info == "python"] == [results.bisect.script]


def test_markdown_is_cut_between_blocks_to_fit_a_comment():
    failures = [result(f"case{n}", "unexpected", text="\U0001f4a5" * 5000) for n in range(90)]
    text = as_markdown(RunAnswer(results=failures))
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
    assert json.loads(SCHEMA.read_text()) == json.loads(schema()), "run tools/refresh.py"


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
