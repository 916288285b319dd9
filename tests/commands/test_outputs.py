"""No output is ever an input, or another output."""

import json
import os
import shlex
import sys

import forked
import pytest
from standin import SEGV, torch_wheel

from torchrepro import api

RESULTS = '{"format": 1, "results": []}'
FILES = {
    "job.py": "import helper\nopen('ran', 'w')\n",
    "helper.py": "",
    "launch": "open('ran', 'w')\n",
    "smoke/sub/a.py": "",
    "out/repro.py": "",
    "out/report.md": "",
    "nb.ipynb": "{}",
    "cfg.yaml": "a: 1",
    "data/a.csv": "1",
    "ours.cfg": "",
    "pins/all.txt": "-r base.txt\n",
    "pins/base.txt": "torch==2.4.0\n",
    "pins/uv.lock": "",
    "matrix.yaml": "profiles: {}",
    "job.log": "Segmentation fault",
    "a.json": RESULTS,
    "b.json": RESULTS,
    "pyproject.toml": '[tool.torchrepro]\ncommands = ["python job.py --with=ours.cfg"]\n',
}


@pytest.fixture
def files(cli):
    """Gives a function that tells whether the project is still as it was."""
    for name, text in FILES.items():
        cli.write(name, text)
    os.symlink("job.py", cli.folder / "soft.md")
    os.link(cli.folder / "job.py", cli.folder / "hard.md")
    os.link(cli.folder / "smoke/sub/a.py", cli.folder / "deep.md")

    def contents():
        return {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}

    before = contents()
    return lambda: contents() == before and not cli.cache.exists()


@pytest.mark.parametrize(
    "line",
    [
        "run job.py --markdown job.py",
        "run job.py --markdown helper.py",
        "run job.py --markdown soft.md",
        "run job.py --markdown hard.md",
        "run launch --junit smoke/../launch",
        "run smoke --markdown deep.md",
        "run job.py --html cfg.yaml -- --config=cfg.yaml",
        "run job.py --html new.html -- --out new.html",
        "run --command 'sh -c \"python job.py <cfg.yaml\"' --html cfg.yaml",
        "run --command 'python job.py data/*.csv' --html data/a.csv",
        "run --pytest=-ccfg.yaml --junit cfg.yaml",
        "run job.py --project pins --json pins/uv.lock",
        "run job.py --json pyproject.toml",
        "run --json same --html ./same",
        "plan --write-matrix matrix.yaml",
        "plan --matrix cfg.yaml --github-matrix cfg.yaml",
        "plan --write-matrix same --json same",
        "gate --from 2.4.0 --to pins/all.txt --json pins/base.txt",
        "gate --from 2.4.0 --to 2.5.0 --json ours.cfg",
        "gate --from 2.4.0 --to 2.5.0 --only-failed a.json --html a.json",
        "check 2.4.0 --code . --json nb.ipynb",
        "rank '>2' --code launch --json launch",
        "list --markdown pyproject.toml",
        "match job.log --json job.log",
        "match a.json --json a.json",
        "report a.json --markdown a.json",
        "report a.json b.json --json b.json",
        "bisect --unexpected a.json --markdown a.json",
        "reduce job.py -o s.py --json job.py",
        "reduce job.py -o s.py --json s.py",
        "reduce job.py -o helper.py",
        "reduce job.py -o cfg.yaml -- cfg.yaml",
        "triage job.py -o out --markdown out/report.md",
        "triage job.py -o new --json new",
        "triage job.py -o out -- out/report.md",
        "triage out/repro.py -o out",
        "new bug --json repros/bug.py",
    ],
)
def test_a_command_that_would_write_over_its_files_is_refused_before_it_starts(cli, files, line):
    status, output = forked.run(shlex.split(line), cli.folder, cli.env)
    assert status == 2
    assert "would replace" in output or "the same file" in output
    assert files()


def test_standard_input_is_an_input_too(cli, files):
    assert cli.shell("torchrepro match - --json job.log < job.log").returncode == 2
    assert files()


@pytest.mark.parametrize(
    "call",
    [
        lambda: api.reduce("job.py", out="helper.py"),
        lambda: api.reduce("job.py", out="hard.md"),
        lambda: api.reduce("job.py", out="pins/base.txt", torch="pins/all.txt"),
        lambda: api.triage("job.py", out="out", arguments=["--notes", "out/report.md"]),
    ],
)
def test_the_library_refuses_alike(cli, files, monkeypatch, call):
    monkeypatch.chdir(cli.folder)
    with pytest.raises(api.InputError, match="which is an input"):
        call()
    assert files()


def test_evidence_does_not_replace_the_results_that_it_comes_from(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    stored = json.dumps(cli("run", cli.repro(), "--torch", "2.4.0").data)
    done = cli("record", cli.write("out/bug.json", stored), "--evidence", "out")
    assert (done.status, (cli.folder / "out/bug.json").read_text()) == (2, stored)


def test_an_earlier_report_is_replaced_and_results_are_updated_in_place(cli):
    torch_wheel(cli.wheels, "2.4.0"), torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.write("smoke/fine.py", ""), cli.write("smoke/old.md", "old")
    assert cli("run", "smoke", "--python", sys.executable, "--markdown", "smoke/old.md").data
    assert (cli.folder / "smoke/old.md").read_text() != "old"
    gate = f"torchrepro gate {cli.script()} --from 2.4.0 --to 2.5.0 --json g.json"
    lines = (gate, f"{gate} --only-failed g.json", "torchrepro report g.json --json g.json")
    assert [cli.shell(line).returncode for line in lines] == [1, 1, 1]
    assert "Only what failed" in (cli.folder / "g.json").read_text()
