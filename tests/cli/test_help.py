"""Help, completion and `show`."""

import argparse
import shlex
import subprocess
import sys

import pytest

from torchrepro.catalogue.targets import catalogue
from torchrepro.cli.parser import command_parser, parse, top_parser
from torchrepro.commands.show.answer import ShowAnswer
from torchrepro.commands.table import COMMANDS, command_of, request_type
from torchrepro.report import terminal
from torchrepro.report.screen import Screen

TOP, PARSERS = top_parser(), {name: command_parser(name) for name in COMMANDS}


def test_the_overview_names_every_command():
    listed = {line.split()[0] for line in TOP.format_help().splitlines() if line.startswith("  ")}
    assert set(COMMANDS) <= listed
    assert all(action.help for action in TOP._actions)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_a_sentence_and_its_default(name):
    shown = " ".join(PARSERS[name].format_help().split())
    for action in PARSERS[name]._actions:
        if not isinstance(action, argparse._HelpAction):
            meaning, _, default = action.help.partition(
                " Required." if action.required else " Default: "
            )
            assert len(meaning.split()) > 1 and meaning.endswith("."), action
            assert action.required or default.strip("."), action
            assert action.help.replace("`", "") in shown


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_that_parse(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "40")
    assert request_type(name).examples
    for example in request_type(name).examples:
        assert command_of(parse([name, *shlex.split(example)])) == name
        assert f"  torchrepro {name} {example}\n" in PARSERS[name].format_help()


def test_every_flag_of_the_pytest_plugin_has_help(pytestconfig):
    options = pytestconfig._parser.getgroup("torchrepro").options
    assert options
    assert all(option.attrs()["help"] for option in options)


def test_help_imports_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "torchrepro", "gate", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "torchrepro.cli.parser" in imported
    assert not imported & {"argcomplete", "packaging", "psutil", "pydantic", "rich"}


def complete(cli, *lines):
    """What bash would offer for a Tab at the end of each line."""
    script = 'eval "$(torchrepro --completion bash)"\n'
    for line in lines:
        script += f"COMP_LINE='torchrepro {line}'; COMP_POINT=${{#COMP_LINE}}; COMP_TYPE=9\n"
        script += '_python_argcomplete torchrepro; echo "${COMPREPLY[@]}"\n'
    return [line.split() for line in cli.shell(script).stdout.splitlines()]


def test_tab_completes_commands_flags_ids_and_scripts(cli):
    cli.repro('area = "ours"', name="our_bug")
    cli.script("our_job")
    cli.write("pyproject.toml", '[tool.torchrepro]\nscripts = ["repros"]')
    lines = ("bis", "gate --only", "show nested_profiler", "run our_", "list --area ou")
    assert complete(cli, *lines) == [
        ["bisect"],
        ["--only-failed"],
        ["nested_profilers"],
        ["our_bug", "our_job.py"],
        ["ours"],
    ]


def test_tab_still_offers_scripts_when_the_settings_are_broken(cli):
    cli.script("our_job")
    cli.write("pyproject.toml", "[tool.torchrepro")
    assert complete(cli, "run our_") == [["our_job.py"]]


def test_show_says_it_in_sentences(cli):
    script = cli.repro(
        'affected = [{introduced = "2.2.0", fixed = "2.4.0", python = ">=3.12"},',
        '            {version = "2.8.0"}]',
        'triggers = ["torch.load(mmap) | .save", "os.fork"]',
        'needs = {gpus = 2, compiler = true, cpu = "avx2"}',
    )
    said = " ".join(cli("show", script).output.split())
    for sentence in (
        "It affects 2.2.0 and newer, before 2.4.0 on Python 3.12 or newer; 2.8.0.",
        "a program must use torch.load with mmap or the method save, and also os.fork.",
        "When it fails, a process crashes with SIGSEGV.",
        "It needs 2 GPUs, a C++ compiler and a CPU with avx2.",
    ):
        assert sentence in said


def test_show_prints_no_python_list_for_any_repro(capsys):
    for repro in catalogue():
        terminal.show(ShowAnswer(repros=[repro.describe(with_evidence=False)]).view(), Screen())
        shown = capsys.readouterr().out
        assert "Workaround: " in shown
        assert "['" not in shown
