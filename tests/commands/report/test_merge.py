"""Reading results files, and merging them."""

import itertools

import pytest
from samples import (
    bisect_of,
    gate_of,
    result,
    run_of,
)

from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.model import Gate
from torchrepro.commands.report.merge import merge
from torchrepro.commands.run.answer import RunAnswer
from torchrepro.commands.stored import read_results
from torchrepro.core.errors import InputError
from torchrepro.core.results.model import Shard

MINIMAL = """{"format": 1,
 "results": [{"repro": "fork_after_set_num_threads", "backend": null,
   "build": {"python": "3.8.18", "torch": "1.8.1+cu102"},
   "status": "reproduced", "verdict": "known",
   "attempts": [{"outcome": "crash", "signal": "SIGSEGV", "process": "child", "seconds": 1.2}]}]}"""


def shard(index, count, results=None, plan="p"):
    place = Shard(index=index, count=count, plan=plan)
    return (results or run_of("ok")).model_copy(update={"shard": place, "id": f"run{index}"})


def shards(*parts):
    return [shard(index, len(parts), part) for index, part in enumerate(parts, 1)]


def test_shards_merge_to_the_same_results_in_any_order():
    cases = [result("a", "known", "2.9.0"), result("b", "ok", "2.9.0"), result("a", "ok", "2.10.0")]
    parts = shards(RunAnswer(results=cases[2:]), RunAnswer(results=cases[:2]), RunAnswer())
    merged = merge(parts)
    assert (merged.results, merged.shard, merged.exit_status) == (cases, None, 0)
    assert all(merge(order) == merged for order in itertools.permutations(parts))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([shard(1, 3), shard(3, 3)], "shard 2/3 is missing"),
        ([shard(1, 3)], "shards 2/3, 3/3 are missing"),
        ([shard(1, 10**12)], "and more are missing"),
        ([shard(1, 2), shard(2, 2), shard(2, 2)], "shard 2/2 is given more than once"),
        ([shard(1, 1), shard(2, 1)], "shard 2/1 is out of range"),
        ([shard(1, 2), shard(2, 2, plan="q")], "different plans"),
        ([shard(1, 2), shard(2, 3)], "different plans"),
        ([shard(1, 1), run_of("ok")], "some of these files are shards"),
        (shards(run_of("ok"), gate_of(a="clean")), "from gate and run"),
        ([gate_of(a="new"), gate_of(b="clean")], "one at a time"),
        ([bisect_of(), run_of("ok")], "from bisect and run"),
    ],
)
def test_what_is_not_one_whole_run_is_refused(parts, message):
    with pytest.raises(InputError, match=message):
        merge(parts)


@pytest.mark.parametrize(
    ("parts", "status"),
    [
        ([run_of("skipped"), run_of("skipped")], 2),
        ([run_of("skipped"), run_of("ok")], 0),
        ([run_of("ok"), run_of("ok", complete=False)], 2),
        ([run_of("ok"), run_of(errors=["the disk is full"])], 2),
        ([run_of("not-reproduced"), run_of("ok", strict=True)], 1),
        ([gate_of(a="clean"), gate_of(b="skipped"), gate_of()], 0),
        ([gate_of(a="skipped"), gate_of()], 2),
        ([gate_of(a="clean"), gate_of(b="inconclusive")], 2),
        ([gate_of(a="new"), gate_of(b="inconclusive")], 1),
        ([GateAnswer(gate=Gate(passed=True, unchanged=True))] * 2, 0),
    ],
)
def test_shards_are_judged_together(parts, status):
    merged = merge(shards(*parts))
    assert merged.exit_status == status
    assert merged.gate is None or merged.gate.passed == (status == 0)


def test_gate_shards_pool_their_lists_and_findings():
    gate = merge(shards(gate_of(), gate_of(c="new", b="fixed"), gate_of(a="new"))).gate
    assert (gate.new, gate.fixed, gate.candidate.torch) == (["a", "c"], ["b"], "2.10.0")
    assert [finding.case for finding in gate.findings] == ["a", "b", "c"]


def test_an_unchanged_gate_merges_though_it_was_never_split():
    unchanged = GateAnswer(gate=Gate(passed=True, unchanged=True))
    assert merge([unchanged, unchanged]) == unchanged


def test_other_runs_are_put_end_to_end():
    merged = merge([run_of("ok"), run_of("known", "ok")])
    assert [result.verdict for result in merged.results] == ["ok", "known", "ok"]


def test_a_file_with_only_the_documented_fields_opens_and_renders(tmp_path):
    (tmp_path / "r.json").write_text(MINIMAL)
    for report in ("junit", "markdown", "html"):
        assert "fork_after_set_num_threads" in read_results(tmp_path / "r.json").render(report)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "truncated or empty"),
        (MINIMAL[:40], "truncated"),
        (MINIMAL[:-1], "truncated"),
        ("<testsuites/>", "not JSON"),
        ("[" * 5000, "not JSON"),
        ("[]", "not a results file"),
        ('{"format": 1, "records": []}', "not a results file"),
        ('{"format": 2, "cases": []}', "has format 2.*upgrade torchrepro"),
        (MINIMAL.replace("known", "fine"), r"not a valid results file: at results\[1\].verdict"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_a_clear_message(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_results(tmp_path / "r.json")


def test_the_report_command(cli, tmp_path):
    paths = [tmp_path / "1.json", tmp_path / "2.json"]
    for path, part in zip(paths, shards(run_of("ok"), run_of("not-reproduced")), strict=True):
        path.write_text(part.model_dump_json())
    whole = cli("report", *paths, "--strict")
    assert (whole.status, len(whole.results)) == (1, 2)
    half = cli("report", paths[0])
    assert (half.status, half.output) == (2, "torchrepro: error: shard 2/2 is missing\n")
