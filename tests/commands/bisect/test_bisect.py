"""`bisect`, on stand-in nightlies from a loopback index with PyTorch's layout."""

import datetime
import json
import signal

import pytest
from standin import ABORT, SEGV, commit_of, every, torch_wheel

DAYS = [datetime.date(2026, 3, 1) + datetime.timedelta(day) for day in range(60)]
NIGHTLIES = [f"2.12.0.dev{day:%Y%m%d}+cpu" for day in DAYS]
ENDS = ("--good", DAYS[0], "--bad", DAYS[-1])


@pytest.fixture
def nightlies(index):
    return index.folder / "whl/nightly/cpu"


def releases(cli, *works):
    for minor, work in enumerate(works):
        torch_wheel(cli.wheels, f"2.{minor}.0", work)


def test_a_certain_crash_among_sixty_nightlies(cli, index, nightlies):
    for position, version in enumerate(NIGHTLIES):
        torch_wheel(nightlies, version, SEGV if position >= 37 else "pass")

    def github(request):
        subject = f"2026-04-07 nightly release ({request.path[-40:][::-1]})"
        body = json.dumps({"commit": {"message": subject}}).encode()
        return request.path.startswith("/github") and request.answer(200, body)

    index.intercept = github
    done = cli("bisect", cli.script(), *ENDS, "--markdown", "report.md")
    answer = done.data["bisect"]
    assert (done.status, answer["good"], answer["bad"]) == (0, NIGHTLIES[36], NIGHTLIES[37])
    assert answer["installed"] <= 9
    sources = [commit_of(version)[::-1] for version in NIGHTLIES[36:38]]
    assert answer["compare_url"].endswith("...".join(sources))
    assert "torch.work()" in (cli.folder / "report.md").read_text()


def test_missing_broken_and_differently_crashing_builds_are_gone_around(cli, nightlies):
    for position, version in enumerate(NIGHTLIES):
        work = ABORT if 26 <= position <= 33 else SEGV if position >= 45 else "pass"
        if position % 7 != 3:
            torch_wheel(nightlies, version, work, on_import="1/0" if position in (39, 47) else "")
    done = cli("bisect", cli.script(), *ENDS)
    answer = done.data["bisect"]
    assert (done.status, answer["good"], answer["bad"]) == (0, NIGHTLIES[44], NIGHTLIES[46])
    assert any("another way" in (step["untested"] or "") for step in answer["steps"])
    assert "these are nightly commits" in done.output


def test_builds_that_hide_the_boundary_give_an_interval(cli):
    releases(cli, "pass", "pass", None, ABORT, SEGV)
    done = cli("bisect", cli.script(), "--good", "2.0.0", "--bad", "latest")
    answer = done.data["bisect"]
    assert (done.status, answer["good"], answer["bad"]) == (2, "2.1.0", "2.4.0")
    assert answer["untested"] == ["2.2.0", "2.3.0"]


def test_a_later_good_end_finds_the_fix_of_a_flaky_failure(cli):
    releases(cli, every(3), every(3), "pass", "pass")
    done = cli(
        "bisect", cli.repro("affected = [{}]", "warm = true"), "--good", "2.3.0", "--bad", "2.0.0"
    )
    answer = done.data["bisect"]
    assert (answer["finds"], answer["bad"], answer["good"]) == ("fix", "2.1.0", "2.2.0")
    assert answer["confidence"] >= 0.95


def test_an_unexpected_result_is_bisected_without_a_good_end(cli):
    releases(cli, "pass", "pass", ABORT, ABORT, ABORT)
    cli("run", cli.repro(), "--torch", "latest")
    process = cli.start("bisect", "--unexpected", "results.json", "--markdown", "report.md")
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "Broke between 2.1.0 and 2.2.0" in output


@pytest.mark.parametrize(
    ("works", "reason"), [(("pass", "pass"), "does not fail"), ((SEGV, SEGV), "fails too")]
)
def test_both_ends_are_tested_first(cli, works, reason):
    releases(cli, *works)
    done = cli("bisect", cli.script(), "--good", "2.0.0", "--bad", "2.1.0", "--min-rate", "0.7")
    assert (done.status, reason in done.output) == (2, True)


def test_an_interrupted_search_goes_on_where_it_was(cli):
    note = "print(__version__, file=open('ran', 'a'), flush=True); "
    releases(cli, *[note + "pass"] * 5, *[note + SEGV] * 5)
    arguments = (cli.script(), "--good", "2.0.0", "--bad", "2.9.0")
    first = cli.start("bisect", *arguments)
    next(line for line in first.stdout if line.startswith("2.0.0: failed 0"))
    first.send_signal(signal.SIGINT)
    first.communicate()
    assert first.returncode == 2
    (cli.folder / "ran").unlink()
    done = cli("bisect", *arguments)
    assert (done.status, done.data["bisect"]["bad"]) == (0, "2.5.0")
    # Whether an end gets more attempts depends on timing, but it keeps those that it had.
    ran = (cli.folder / "ran").read_text().split()
    kept = {s["torch"]: s["attempts"] - ran.count(s["torch"]) for s in done.data["bisect"]["steps"]}
    assert (kept["2.0.0"] >= 2, kept["2.9.0"] >= 1) == (True, True)


def test_bounds_that_cannot_be_searched_say_what_can(cli, nightlies):
    torch_wheel(nightlies, NIGHTLIES[0])
    too_old = cli("bisect", cli.script(), "--good", "2025-01-01", "--bad", "nightly")
    assert (too_old.status, NIGHTLIES[0] in too_old.output) == (2, True)
    for version, python in (("2.0.0", 8), ("2.1.0", 8), ("2.1.0", 12), ("2.2.0", 12)):
        torch_wheel(cli.wheels, version, tag=f"cp3{python}-none-any")
    apart = cli("bisect", "job.py", "--good", "2.0.0", "--bad", "2.2.0")
    assert apart.status == 2
    assert "2.0.0 to 2.1.0 on Python 3.8; 2.1.0 to 2.2.0 on Python 3.12" in apart.output
