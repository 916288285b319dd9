"""`gate` and `check`, on stand-in builds."""

import json
import subprocess

import pytest
from standin import ABORT, RAISE, SEGV, every, torch_wheel, wheel

LISTS = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")
AFFECTED = 'affected = [{introduced = "2.5.0"}]'


def gate(cli, *arguments):
    usual = {"--from": "2.4.0", "--to": "2.5.0", "--min-rate": "0.4"}
    flags = [word for pair in usual.items() if pair[0] not in arguments for word in pair]
    done = cli("gate", *flags, *arguments)
    done.lists = {name: done.data["gate"][name] for name in LISTS if done.data["gate"][name]}
    return done


def builds(cli, before, after, **keywords):
    torch_wheel(cli.wheels, "2.4.0", before)
    torch_wheel(cli.wheels, "2.5.0", after, **keywords)


@pytest.mark.parametrize(
    ("before", "after", "category", "status"),
    [
        ("pass", "pass", None, 0),
        ("pass", SEGV, "new", 1),
        (SEGV, "pass", "fixed", 0),
        (SEGV, SEGV, "persisting", 0),
        (SEGV, ABORT, "new", 1),
        (every(3), every(4), "persisting", 0),
        (every(8), SEGV, "new", 1),
        (RAISE, RAISE, "inconclusive", 2),
        (SEGV, "import no_such_module", "inconclusive", 2),
        (None, SEGV, "not_comparable", 0),
    ],
)
def test_a_users_script(cli, before, after, category, status):
    builds(cli, before, after)
    done = gate(cli, cli.script(), "--min-rate", "0.25")
    assert (done.lists, done.status) == ({category: ["job"]} if category else {}, status)
    assert done.data["gate"]["passed"] == (status == 0)


def test_a_known_crash_blocks_until_it_is_waived(cli):
    builds(cli, "pass", SEGV)
    body = "import sys, torch\n'--workaround' in sys.argv or torch.work()\n"
    repro = cli.repro(AFFECTED, 'workaround = "Do not"', body=body)
    blocked = gate(cli, repro)
    (finding,) = blocked.data["gate"]["findings"]
    assert (blocked.status, finding["workaround_works"]) == (1, True)
    assert finding["bisect"].startswith("torchrepro bisect repros/bug.py --good 2.4.0 --bad 2.5.0")
    cli.write("pyproject.toml", finding["waiver"])
    (cli.folder / "results.json").rename(cli.folder / "gate.json")
    for refused in (
        cli("gate", repro, "--from", "2.4.0", "--to", "2.4.0", "--attempts", "1"),
        cli("report", "gate.json", "--rejudge"),
        cli("check", "2.5.0", "--python", "3.12"),
    ):
        assert (refused.status, "write your own" in refused.output) == (2, True)
    assert cli("list").status == 0
    finding["waiver"] = finding["waiver"].replace("Say why", "We know that")
    cli.write("pyproject.toml", finding["waiver"])
    waived = gate(cli, repro)
    assert (waived.status, waived.lists) == (0, {"waived": ["bug"]})
    cli.write("pyproject.toml", finding["waiver"].rpartition("=")[0] + "= 2020-01-01")
    expired = gate(cli, repro)
    assert expired.status == 1
    assert "expired on 2020-01-01" in expired.output


def test_a_waiver_is_for_its_own_script_alone(cli):
    builds(cli, "pass", SEGV)
    (finding,) = gate(cli, cli.script("smoke/train"), "--attempts", "4").data["gate"]["findings"]
    (cli.folder / "results.json").rename(cli.folder / "gate.json")
    assert 'repro = "smoke/train.py"' in finding["waiver"]
    statuses = {
        "legacy/train.py": 1,
        "train.py": 1,
        "./smoke/train.py": 0,
        "smoke/*": 0,
        "train": 0,
    }
    for name, status in statuses.items():
        cli.write("pyproject.toml", f"[[tool.torchrepro.waivers]]\nrepro = '{name}'\nreason = 'x'")
        assert cli("report", "gate.json", "--rejudge").status == status, name


def test_a_script_that_skips_itself_only_on_the_candidate_needs_a_waiver(cli):
    builds(cli, "pass", "print('too new'); sys.exit(77)")
    targets = (cli.script(), cli.write("fine.py", "import torch"), "--attempts", "1")
    done = gate(cli, *targets)
    assert (done.status, done.lists) == (2, {"inconclusive": ["job"]})
    waivers = "".join(finding["waiver"] for finding in done.data["gate"]["findings"])
    assert 'not_tried = "too new"' in waivers
    cli.write("pyproject.toml", waivers.replace("Say why", "We know that"))
    assert gate(cli, *targets).status == 0


def test_the_same_crash_from_another_line_is_new(cli):
    builds(cli, SEGV, SEGV)
    script = cli.write(
        "job.py", "import torch\ntorch.__version__ < '2.5' or torch.work()\ntorch.work()"
    )
    assert gate(cli, script, "--attempts", "4").lists == {"new": ["job"]}


def test_a_candidate_that_crashes_on_import_is_new_and_one_that_raises_is_not_tried(cli):
    builds(cli, "pass", "pass", on_import=ABORT)
    assert gate(cli, cli.repro('needs.api = "torch.work"')).lists == {"new": ["bug"]}
    torch_wheel(cli.wheels, "2.6.0", on_import="raise OSError")
    assert gate(cli, "repros", "--to", "2.6.0").status == 2


def test_what_was_not_tried_is_said_and_can_be_required(cli):
    builds(cli, "pass", "pass")
    cli.repro(name="cpu"), cli.repro("needs.gpus = 99", name="gpu")
    done = gate(cli, "repros")
    assert (done.status, done.lists) == (0, {"skipped": ["gpu"]})
    assert "NOT TRIED" in done.output
    assert gate(cli, "repros", "--require", "gpu").status == 2
    assert gate(cli, "repros/gpu.py").status == 2


def test_a_budget_that_ends_undecided_does_not_pass(cli):
    builds(cli, "time.sleep(1)", f"time.sleep(1); {SEGV}")
    done = gate(cli, cli.script(), "--budget", "3")
    assert (done.status, done.lists) == (2, {"inconclusive": ["job"]})


def test_each_side_gets_its_own_pins(cli):
    builds(cli, "pass", "pass")
    wheel(cli.wheels, "helper", "1.0", {"helper.py": ""})
    wheel(cli.wheels, "helper", "2.0", {"helper.py": "import os; os.abort()"})
    cli.write("old.txt", "Torch == 2.4.0\nhelper==1.0\n")
    cli.write("new.txt", "torch>=2.4\nhelper==2.0\n")
    script = cli.write("job.py", "import torch, helper")
    done = gate(cli, script, "--from", "old.txt", "--to", "new.txt")
    assert done.lists == {"new": ["job"]}
    assert "resolves to 2.5.0" in done.output
    assert done.data["gate"]["packages"] == {"helper": ["1.0", "2.0"], "torch": ["2.4.0", "2.5.0"]}
    assert "helper  1.0 to 2.0" in done.output


def test_from_ref_runs_only_when_torch_or_what_it_needs_has_changed(cli):
    torch_wheel(cli.wheels, "2.4.0", requires=["needed"])
    for version in ("1.0", "2.0"):
        wheel(cli.wheels, "needed", version), wheel(cli.wheels, "other", version)
    cli.write("requirements.txt", "torch==2.4.0\nneeded==1.0\nother==1.0\n")
    git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm x"
    subprocess.run(git, shell=True, cwd=cli.folder, check=True)

    def unchanged(pins):
        cli.write("requirements.txt", pins)
        arguments = ("--from-ref", "HEAD", "--to", "requirements.txt", "--min-rate", "1")
        done = cli("gate", cli.script(), *arguments)
        assert done.status == 0, done.output
        return "unchanged, not run" in done.output

    assert unchanged("# reordered\nneeded==1.0\ntorch==2.4.0\nother==1.0\n")
    assert not unchanged("torch==2.4.0\nneeded==1.0\nother==2.0\n")
    assert not unchanged("torch==2.4.0\nneeded==2.0\nother==1.0\n")
    cli.write(".python-version", cli.python)
    assert not unchanged("torch==2.4.0\nneeded==1.0\nother==1.0\n")
    assert "does not know" in cli("gate", "--from-ref", "nope", "--to", "requirements.txt").output


def test_check_tells_measured_from_inferred_from_unknown(cli):
    cli.repro('area = "ours"', 'affected = [{introduced = "2.4.0", fixed = "2.7.0"}]')
    counts = {"2.3.0": 0, "2.4.0": 3, "2.6.0": 3, "2.8.0": 0}
    records = [
        {"torch": torch, "python": "3.12", "platform": "x", "failures": failures, "attempts": 3}
        for torch, failures in counts.items()
    ]
    cli.write("evidence/bug.json", json.dumps({"format": 1, "records": records}))
    settings = '[tool.torchrepro]\nscripts = "repros/*.py"\nareas = ["ours"]\n'
    cli.write("pyproject.toml", settings)

    def check(build):
        done = cli("check", build, "--python", "3.12")
        (finding,) = done.data["check"]["findings"]
        return done.status, finding["state"], finding["basis"]

    assert check("2.4.0") == (1, "affected", "measured")
    assert check(cli.write("pins.txt", "torch==2.5.0")) == (1, "affected", "inferred")
    assert check("2.3.0") == (0, "unaffected", "measured")
    assert check("2.7.0") == check("2.9.0") == (2, "unknown", "unknown")
    cli.write("pyproject.toml", settings + 'waivers = [{repro = "bug", reason = "Unused"}]')
    assert check("2.4.0")[0] == 0
    assert not cli.cache.exists()


def test_a_budget_is_spread_over_both_sides(cli):
    builds(cli, "time.sleep(0.2)", SEGV)
    gate(cli, cli.script(), "--attempts", "1")
    done = gate(cli, cli.script(), "--min-rate", "0.001", "--budget", "30", "--jobs", "1")
    assert (done.status, done.lists) == (1, {"new": ["job"]})


def test_all_the_ways_in_which_a_script_fails_are_counted(cli):
    ways = f"n = calls()\n    if n % 2: {SEGV}\n    if n % 6 == 0: {ABORT}"
    builds(cli, ways, ways)
    done = gate(cli, cli.script(), "--attempts", "6")
    (finding,) = done.data["gate"]["findings"]
    assert finding["explanation"] == "4 of 6 on the baseline, 4 of 6 on the candidate"
    assert [way.rpartition(", ")[2] for way in finding["ways"]] == [
        "3 of 6 on the candidate",
        "1 of 6 on the candidate",
    ]


def test_a_target_that_exits_1_shows_its_last_lines_and_its_log(cli):
    builds(cli, "pass", "print('out of luck'); sys.exit(1)")
    done = gate(cli, cli.script(), "--attempts", "4")
    assert "out of luck" in done.output
    assert done.data["gate"]["findings"][0]["log"] in done.output


def test_a_long_script_is_repeated_only_for_a_time_unless_more_is_asked_for(cli):
    builds(cli, "time.sleep(0.2)", "time.sleep(0.2)")
    asked = (cli.script(), "--from", "2.4.0", "--to", "2.5.0", "--repeat-for", "0.3")
    done = cli("gate", *asked)
    assert (done.status, [len(result["attempts"]) for result in done.results]) == (0, [1, 1])
    assert "repeats stop at 0.3 s. That only rules out a failure rate above 95%" in done.output
    assert cli("gate", *asked, "--min-rate", "0.5").status == 2


def test_the_time_for_repeats_decides_a_steady_failure_and_gives_up_on_a_rare_one(cli):
    builds(cli, "pass", SEGV)
    rare = cli.write("rare.py", "import os, torch\ntorch.calls() > 1 or torch.work()")
    sides = ("--from", "2.4.0", "--to", "2.5.0", "--repeat-for", "0.001")
    done = cli("gate", cli.script("steady"), rare, *sides)
    assert (done.data["gate"]["new"], done.data["gate"]["inconclusive"]) == (["steady"], ["rare"])
    assert "rare is undecided after 12 runs" in done.output


def test_a_script_that_needs_a_name_which_is_gone_runs_once_on_each_side(cli):
    builds(cli, "pass", None)
    done = gate(cli, cli.script())
    assert (done.status, [len(result["attempts"]) for result in done.results]) == (1, [1, 1])
    assert done.data["gate"]["causes"][0]["title"] == "torch.work is gone, at job.py:2"


def test_one_clean_attempt_says_what_it_rules_out(cli):
    builds(cli, "pass", "pass")
    said = cli("run", cli.script(), "--torch", "2.4.0").output
    assert "job ran once, which only rules out a failure rate above 95%" in said
    assert "--attempts 29" in said
