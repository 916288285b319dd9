"""torchrepro as a library, and a team's own catalogue."""

import json
import os
import subprocess
import sys

import pytest
from standin import SEGV, torch_wheel

from torchrepro import api
from torchrepro.commands.table import COMMANDS

AFFECTED = 'affected = [{introduced = "2.5.0"}]'


@pytest.fixture
def project(cli, monkeypatch):
    """This process stands where the command would, in a project with one repro of its own."""
    for name in set(os.environ) - set(cli.env):
        monkeypatch.delenv(name)
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(cli.folder)
    torch_wheel(cli.wheels, "2.4.0"), torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.repro(AFFECTED, 'area = "ours"', "parameters.n = {min = 3, max = 4}", name="our_bug")
    cli.write("pyproject.toml", '[tool.torchrepro]\nscripts = "repros"\nareas = "ours"\n')


def test_there_is_a_function_for_every_command():
    assert set(COMMANDS) <= set(api.__all__)
    assert all(hasattr(api, name) for name in api.__all__)


def test_a_teams_repro_works_by_id_in_every_command_and_nothing_is_printed(cli, project, capfd):
    said = []
    assert "our_bug" in [repro.id for repro in api.list().repros]
    run = api.run("our_bug", torch="2.5.0", attempts=2, progress=said.append)
    assert (run.command, run.exit_status, run.results[0].summary) == ("run", 0, "2 of 2")
    assert any(line.startswith("Installing torch 2.5.0") for line in said)
    (cli.folder / "run.json").write_text(api.render(run, "json"))
    assert api.report("run.json").results[0].summary == "2 of 2"
    os.chdir("repros")
    assert api.record("../run.json").recorded.added == 1
    os.chdir("..")
    assert api.show("our-bug").repros[0].evidence[0].failures == 2
    assert api.check("2.5.0", python=cli.python).check.affected == ["our_bug"]
    assert api.explore("our_bug").explore.smallest == {"n": 3}
    assert api.gate("our_*", from_="2.4.0", to="2.5.0").gate.new == ["our_bug"]
    assert api.bisect("our_bug", good="2.4.0", bad="2.5.0").bisect.bad == "2.5.0"
    assert api.bisect_unexpected("run.json") == []
    assert api.plan(torch="2.5.0", pin=True).cells[0].cached
    assert api.new("second", from_=cli.script(), torch="2.5.0").created.path == "repros/second.py"
    assert len(api.cache().cache.builds) == 2
    assert api.cache("prune").cache.builds == []
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.run("our_bugg", torch="2.4.0"), "Did you mean our_bug?"),
        (lambda: api.run(attempts=0), "attempts: '0' is not a whole number"),
        (lambda: api.run(python=3.10), "python: '3.1'"),
        (lambda: api.run(workaround=0), "workaround: give True or False, not 0"),
        (lambda: api.report("a.json", strict="no"), "strict: give True or False"),
        (lambda: api.run(attempts=True), "attempts: give a string, a path or a number"),
        (lambda: api.run(torch=2.10), "torch: '2.1' may have lost a zero"),
        (lambda: api.run(torch=["2.4.0", "2.5.0"]), "torch: .* not list"),
        (lambda: api.run(["a.py", "b.py"]), "targets: .* not list"),
        (lambda: api.run(arguments={"--lr": 1}), "arguments: .* not dict"),
        (lambda: api.run(command=b"true"), "command: .* not bytes"),
        (lambda: api.run(shard=2), "not a shard"),
        (lambda: api.run(progress=True), "progress: give a function"),
        (lambda: api.run(atempts=2), "Did you mean attempts?"),
        (lambda: api.gate(to=None), "to: it is required"),
        (lambda: api.affected(["a"]), "id: .* not list"),
        (lambda: api.render({}, "json"), "not dict"),
        (lambda: api.run(backend="mpi"), "not a backend"),
        (lambda: api.gate(to="2.5.0"), "give the baseline"),
        (lambda: api.report("missing.json"), "cannot read missing.json"),
        (lambda: api.report(), "at least one"),
        (lambda: api.affected("nested_profiler"), "Did you mean nested_profilers?"),
    ],
)
def test_bad_input_raises_the_packages_own_error(project, call, message):
    with pytest.raises(api.InputError, match=message):
        call()


def test_errors_and_progress_hold_no_secret(project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "FAKE-value")
    with pytest.raises(api.InputError, match=r"named '\*\*\*'"):
        api.run("FAKE-value")
    with open("pyproject.toml", "a") as settings:
        settings.write('waivers = [{repro = "FAKE-value", reason = "x"}]')
    said = []
    api.check("2.4.0", progress=said.append)
    assert "No target is named ***" in said[0]


def test_a_waiver_for_nothing_is_warned_about_wherever_waivers_are_read(cli, project):
    waivers = [f'{{repro = "{id}", reason = "x"}}' for id in ("our_bug", "our_bag")]
    with open("pyproject.toml", "a") as settings:
        settings.write(f"waivers = [{', '.join(waivers)}]")
    cli.write("pins.txt", "torch==2.4.0"), cli.commit()
    for command, arguments in (
        (api.check, {"build": "2.4.0"}),
        (api.gate, {"to": "pins.txt", "from_ref": "HEAD", "command": "true"}),
    ):
        said = []
        command(**arguments, progress=said.append)
        warnings = [line for line in said if "waiver" in line]
        assert warnings == [
            "No target is named our_bag, which a waiver is for. Did you mean our_bug?"
        ]


@pytest.mark.parametrize(("torch", "expected"), [("2.4.1", True), ("2.8.0", False), ("9.0", None)])
def test_affected_answers_without_importing_torch(tmp_path, monkeypatch, torch, expected):
    info = tmp_path / f"torch-{torch}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: torch\nVersion: {torch}")
    monkeypatch.syspath_prepend(tmp_path)
    assert api.affected("nested_profilers") is expected
    assert "torch" not in sys.modules


def test_importing_it_loads_nothing_heavy():
    code = "import sys, json, torchrepro.api; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"pydantic", "rich", "psutil", "hypothesis"} & set(loaded)
