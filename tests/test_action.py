"""The gate action's own commands, run as a runner would in a shallow clone of a pull request."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from standin import SEGV, torch_wheel

GITHUB = Path(__file__).parents[1] / ".github"
ACTION = YAML(typ="safe").load(GITHUB / "actions" / "gate" / "action.yml")
PIN_FILE = "pins $(touch injected).txt"


class PullRequest:
    def __init__(self, cli, root):
        self.cli, self.clone, self.temp = cli, root / "clone", root / "runner"
        self.summary, self.values = root / "summary.md", {}
        # Stands in for the step that installs torchrepro, which needs an index.
        (self.temp / "torchrepro").mkdir(parents=True)
        (self.temp / "torchrepro" / "bin").symlink_to(Path(sys.executable).parent)
        cli.script("my job")
        self.git("init", "--initial-branch=main")
        self.base = self.commit("torch==2.1.0")

    def git(self, *words):
        settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *words]
        return subprocess.check_output(command, cwd=self.cli.folder, text=True).strip()

    def commit(self, pin):
        self.cli.write(PIN_FILE, pin)
        self.git("add", ".")
        self.git("commit", "--message", pin)
        return self.git("rev-parse", "HEAD")

    def gate(self, pin, ref=None):
        self.git("switch", "--create", "change")
        self.commit(pin)
        self.git("clone", "--depth=1", self.cli.folder.as_uri(), self.clone)
        inputs = {name: spec.get("default") for name, spec in ACTION["inputs"].items()} | {
            "pin-file": PIN_FILE,
            "from-ref": self.base if ref is None else ref,
            "arguments": f"my job.py\n\n--python={self.cli.python}\n--min-rate=0.9\n",
        }
        self.values = {f"inputs.{name}": value for name, value in inputs.items()}
        return self.run_step("base") or self.run_step("gate")

    def run_step(self, name):
        [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == name]
        outputs = self.temp / f"{name}.outputs"
        outputs.touch()
        env = {key: self.values[text.strip("${ }")] for key, text in step["env"].items()} | {
            "RUNNER_TEMP": self.temp,
            "GITHUB_OUTPUT": outputs,
            "GITHUB_STEP_SUMMARY": self.summary,
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        status = subprocess.run(command, cwd=self.clone, env=self.cli.env | env).returncode
        for key, value in re.findall(r"(\w+)=(.*)", outputs.read_text()):
            self.values[f"steps.{name}.outputs.{key}"] = value
        return status


@pytest.fixture
def pull_request(cli, tmp_path):
    torch_wheel(cli.wheels, "2.1.0")
    torch_wheel(cli.wheels, "2.2.0", SEGV)
    return PullRequest(cli, tmp_path)


def test_a_pin_that_brings_a_crash_is_blocked(pull_request):
    assert pull_request.gate("torch==2.2.0") == 1
    summary = pull_request.summary.read_text()
    assert summary.startswith("## Gate blocked: 1 new failure(s).")
    assert "| New | `my job` | clean 0/" in summary
    assert pull_request.values["steps.gate.outputs.status"] == "1"
    reports = Path(pull_request.values["steps.gate.outputs.reports"])
    assert {path.suffix for path in reports.iterdir()} == {".json", ".xml", ".md", ".html"}
    assert not (pull_request.clone / "injected").exists()


def test_an_unchanged_pin_passes_without_a_download(pull_request, index):
    assert pull_request.gate("torch==2.1.0  # the same", ref="main") == 0
    assert pull_request.summary.read_text().startswith("## Gate passed: unchanged")
    assert index.downloads() == []


def test_a_pin_that_does_not_exist_is_not_a_pass(pull_request):
    assert pull_request.gate("torch==9.9.9") == 2
    assert pull_request.summary.read_text().startswith("## Gate could not tell")


def test_an_event_without_a_base_says_what_to_set(pull_request, capfd):
    assert pull_request.gate("torch==2.2.0", ref="") == 2
    assert "set from-ref" in capfd.readouterr().out
