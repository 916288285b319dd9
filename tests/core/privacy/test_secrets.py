"""Credentials reach no rerun line, log or report, and code stays runnable."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import SEGV, torch_wheel

from torchrepro.core.privacy import shell
from torchrepro.core.privacy.secrets import hide, hide_in_name, redact, secrets_in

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
        (["--auth", "me:pw", "--no-auth", "a.py"], "--auth '***' --no-auth a.py"),
        (["--use-auth-token", "--verbose"], "--use-auth-token --verbose"),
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


TOKEN = "hf_" + "FAKE" * 8
CREDENTIALS = [
    'h = {"Authorization": "Bearer FAKE"}',
    'h["authorization"] = "Basic FAKE=="',
    'r.add_header("Authorization", "token FAKE")',
    "# curl -H 'Authorization: Bearer FAKE' -u me:FAKE",
    'h = {"X-Api-Key": "FAKE"}',
    'run("tool --auth FAKE -v")',
    'run(["tool", "--auth", "FAKE"])',
    'c = "AccountName=a;AccountKey=FAKE/+==;EndpointSuffix=b"',
    'c = "AccountKey=FAKE"',
    'login(token="hf_FAKE123")',
    f'login("{TOKEN}")',
    'password: str = "FAKE it\'s"',
    'os.environ["WANDB_API_KEY"] = "FAKE"',
    'post("https://hooks.slack.com/services/T0/B0/FAKE")',
    'post("https://discord.com/api/webhooks/1234/FAKE")',
    'post("https://a.webhook.office.com/webhookb2/FAKE")',
    'webhook_url = "https://chat.example.org/FAKE"',
    'get("https://example.org/a?sv=1&sig=FAKE%3D")',
    "# api_key: FAKE1234",
    "# aws_secret_access_key = FAKE/K7MDENG/bPxRfiCY",
    "k = 'AKIA" + "FAKE" * 4 + "'",
    "k = 'ghp_" + "FAKE" * 9 + "'",
    "k = '''-----BEGIN PRIVATE KEY-----\n" + "FAKE" * 16 + "\nFAKE=\n-----END PRIVATE KEY-----'''",
]


@pytest.mark.parametrize("line", CREDENTIALS)
def test_a_credential_is_told_by_its_shape_and_the_code_still_parses(line):
    hidden = hide(line, ())
    ast.parse(hidden)
    assert hide(hidden, ()) == hidden
    for printed in (line, repr(line), json.dumps(line)):
        assert "FAKE" not in hide(printed, ())


@pytest.mark.parametrize(
    "line",
    [
        'tokenizer(text, pad_token="<pad>", eos_token="</s>", max_new_tokens=20)',
        "sorted(rows, key=len, sort_key=name_1), d.get('key', 'resnet50_v2_weights')",
        "load(name, token=token, revision='5f3c1a9e0b7d4c2f8a6e1d3b5c7f9a0e2d4b6c8a')",
        "load(name, token=None, use_auth_token=args.hf_token)",
        "token = token or self.VIDEO_TOKEN",
        'token = "hello"; next_token=5',
        "def login(password: str, token: Token | None = None): ...",
        'h = {"Authorization": f"Bearer {token}"}',
        'add_argument("--token", "-t"), run(["a", "--token", token, "--sort-key", "loss"])',
        "KeyError: 'layer1.0.conv1.weight' in hf_hub_download, task-0123456789abcdefghijKL",
    ],
)
def test_ordinary_code_and_logs_stay_readable(line):
    assert hide(line, ()) == redact(line) == line


def test_the_catalogue_is_shown_as_it_is():
    for path in (Path(__file__).parents[3] / "repros").glob("*.py"):
        assert hide(path.read_text(), ()) == path.read_text()


def leaks(cli, done, *inputs):
    """The places that hold a secret: the screen, or the name or text of what was written."""
    kept = (file for folder in ("logs", "bisections") for file in (cli.cache / folder).rglob("*"))
    files = [f for f in (*cli.folder.rglob("*"), *kept) if f.is_file() and f.name not in inputs]
    texts = {str(f): f.name + f.read_text() for f in files if "cache" not in f.parent.name}
    texts = {name: text for name, text in texts.items() if ".pytest_cache" not in name}
    return [name for name, text in {"screen": done.output, **texts}.items() if "FAKE" in text]


REPORTS = [f"--{kind}=report.{kind}" for kind in ("junit", "markdown", "html")]
LEAKY = f"""
import torch
print({CREDENTIALS[:3]!r}, flush=True)
torch.work() or dict(token="{TOKEN}", url="https://hooks.slack.com/services/T0/B0/FAKE")
"""


@pytest.mark.parametrize(
    "line",
    [
        "run job.py --torch 2.5.0 -- --auth FAKEauth",
        "gate job.py --from 2.4.0 --to 2.5.0",
        "bisect job.py --good 2.4.0 --bad 2.5.0",
    ],
)
def test_credentials_in_output_and_source_reach_nothing_that_is_written(cli, line):
    torch_wheel(cli.wheels, "2.4.0"), torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.write("job.py", LEAKY)
    command, *arguments = line.split()
    done = cli(command, *REPORTS, *arguments)
    assert 'token=\\"***\\"' in json.dumps(done.data)
    assert leaks(cli, done, "job.py") == []


def test_the_report_for_upstream_holds_no_credential(cli):
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.write("job.py", LEAKY)
    done = cli("triage", "job.py", "-o", "out", "--torch", "2.5.0", "--min-rate", "0.9", *REPORTS)
    assert "Describe the bug" in (cli.folder / "out/report.md").read_text()
    assert leaks(cli, done, "job.py", "repro.py") == []


def test_stored_results_lose_their_credentials_when_they_are_read(cli):
    cli.env["DB_PASSWORD"] = "unexpected"
    attempt = {"outcome": "exception", "title": "Authorization: Bearer FAKE", "output": TOKEN}
    result = {"repro": "a", "build": {"python": "3.12"}, "attempts": [attempt]}
    result |= {"status": "reproduced", "verdict": "unexpected"}
    stored = cli.write("old.json", json.dumps({"format": 1, "results": [result]}))
    done = cli("report", stored, *REPORTS)
    assert (done.status, leaks(cli, done, stored)) == (1, [])


def test_a_secret_in_a_tests_id_is_named_by_its_variable(cli):
    cli.env |= {"A_TOKEN": "FAKE-a's\\é", "B_TOKEN": "FAKE-b"}
    cli.write("torch/__init__.py", "__version__ = '2.4.0'")
    cli.write(
        "test_it.py",
        """
        import os, pytest, torch
        seen = []

        @pytest.mark.parametrize("value", [os.environ["A_TOKEN"], os.environ["B_TOKEN"]])
        def test_login(value):
            seen.append(value)
            assert len(seen) == 1
        """,
    )
    done = cli("run", "--pytest", "test_it.py", "--python", sys.executable, *REPORTS)
    first, second = done.results
    assert [first["repro"], second["repro"]] == [
        f"test_it.py::test_login[${name}_TOKEN]" for name in "AB"
    ]
    assert (second["after"], leaks(cli, done)) == ([first["repro"]], [])


def test_ids_that_differ_only_in_a_credential_stay_apart():
    names = {hide_in_name(f"test[{TOKEN}{end}]", {}, ()) for end in "ab"}
    assert len(names) == 2
    assert not any("FAKE" in name or "*" in name or hide(name, ()) != name for name in names)


def test_redaction():
    text = "https://me:p@ss@host/simple --hf-token abc https://host/x?X-Amz-Signature=f00&a=1"
    expected = "https://***@host/simple --hf-token *** https://host/x?X-Amz-Signature=***&a=1"
    assert redact(text) == expected
