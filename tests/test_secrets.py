"""Credentials reach no rerun line, log or report, and code stays runnable."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import SEGV, torch_wheel

from torchrepro.core import shell
from torchrepro.core.secrets import hide, redact, secrets_in

SECRETS = {
    "SSH_PRIVATE_KEY": "-----BEGIN KEY-----\nFAKEb3BlbnNza\nFAKEaC1rZXkt\n-----END KEY-----",
    "DB_PASSWORD": "FAKE\\it's\"é",
    "MYSQL_PWD": "FAKEmysql",
    "GPG_PASSPHRASE": "FAKE pass phrase",
    "SLACK_WEBHOOK_URL": "https://hooks.example.org/FAKE/B00",
    "LONG_TOKEN": "FAKE" + "long-" * 900,
}


def test_no_form_of_a_secret_reaches_a_log_or_report(cli):
    cli.env |= SECRETS
    script = cli.write(
        "job.py",
        """
        import json, os, sys
        found = {name: value for name, value in os.environ.items() if "FAKE" in value}
        print(found, json.dumps(found), json.dumps(str(found)), *found.values(), sys.argv[2])
        raise RuntimeError(f"{sys.argv[2:]} {sorted(found.values())}")
        """,
    )
    reports = [f"--{kind}=report.{kind}" for kind in ("junit", "markdown", "html")]
    arguments = ("--", "--token", "FAKEargument", "--key=" + SECRETS["MYSQL_PWD"])
    done = cli("run", script, "--python", sys.executable, *reports, *arguments)
    files = [*cli.folder.glob("re*.*"), *cli.cache.rglob("*.log")]
    assert (done.status, len(files)) == (1, 5)
    for text in (done.output, *(file.read_text() for file in files)):
        assert "FAKE" not in text.replace('"FAKE" in value', "")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--command", "python a.py --hf x"], "--command 'python a.py --hf '\"$HF_TOKEN\""),
        (["--wandb-key", "abc-def-ghi"], '--wandb-key "$WANDB_API_KEY"'),
        (["--wandb-key", "0123456789abcdef01"], "--wandb-key '***'"),
        (["--password", "a b"], "--password '***'"),
        (["--db-password=a b"], "'--db-password=***'"),
        (["--command", 'a --password "b c" -v'], "--command 'a --password \"***\" -v'"),
        (["--command", "MY_TOKEN=abc a"], "--command 'MY_TOKEN=*** a'"),
        (["--command", "a --token $OTHER"], "--command 'a --token $OTHER'"),
        (["--with", "a @ https://me:pw@host/a.whl"], "--with 'a @ https://***@host/a.whl'"),
        (["--with", "git+ssh://git@host/a"], "--with git+ssh://git@host/a"),
        (["--sort-key", "loss", "--pad-token", "p", "1"], "--sort-key loss --pad-token p 1"),
        (["xx.py", "caf\udce9.py"], "xx.py $'caf\\xe9.py'"),
    ],
)
def test_printed_commands(words, expected):
    variables = {"HF_TOKEN": "x", "WANDB_API_KEY": "abc-def-ghi", "USE_AUTH": "1", "PWD": "loss"}
    assert shell.join(words, variables) == expected


@given(st.lists(st.lists(st.sampled_from([*"a '\"$\\\n*é\udce9", "s3cr'et$"])).map("".join)))
def test_a_printed_command_gives_the_shell_the_same_words(words):
    variables = {"MY_SECRET": "s3cr'et$"}
    line = shell.join(["printf", "%s\\0", "start", *words], variables)
    printed = subprocess.run(["bash", "-c", line], env=variables, capture_output=True).stdout
    assert os.fsdecode(printed).split("\0")[1:-1] == words
    assert "s3cr" not in line


def test_a_secret_that_was_cut_short_is_hidden_too():
    secrets = secrets_in({"MY_TOKEN": "0123456789abcdefghij"})
    assert hide("sent 0123456789abcde", secrets) == "sent ***"


def test_arguments_are_hidden_as_python_prints_them():
    assert redact("['a.py', '--token', 'x', '-v']") == "['a.py', '--token', '***', '-v']"


def test_the_script_in_an_upstream_report_still_runs(cli):
    torch_wheel(cli.wheels, "2.4.0")
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.env["HF_TOKEN"] = "hf_FAKE123"
    code = "import torch\ntok = 1\ndict(token=tok, url=f'https://{tok}:{tok}@x') and torch.work()\n"
    script = cli.write("job.py", code + "'hf_FAKE123'\n")
    done = cli("bisect", script, "--good", "2.4.0", "--bad", "2.5.0")
    assert done.data["bisect"]["script"] == code + "'***'\n"
    assert "token=tok" in done.results[0]["attempts"][0]["stacks"][0]["python"][1]["source"]
