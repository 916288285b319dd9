"""Parses the command line and prints help. Imports almost nothing, so that --help is quick."""

import argparse
import os
from typing import Any, NoReturn

from torchrepro.cli.verbs import TOPICS, VERBS, Verb

_STATUSES = "Exit status: 0 nothing wrong, 1 a finding, 2 could not tell."


class _Formatter(argparse.HelpFormatter):
    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Keep the breaks between lines, and an indented line whole, so that it can be copied."""
        lines = text.splitlines()
        return "\n".join(
            line if line.startswith(" ") else "\n".join(self._split_lines(line, width))
            for line in lines
        )

    def _split_lines(self, text: str, width: int) -> list[str]:
        import textwrap

        return textwrap.wrap(text.replace("`", ""), width, break_on_hyphens=False)


class _Once(argparse.Action):
    """Stores a value, where argparse's own action would drop an earlier one."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("given", set())
        if flag and self.dest in given:
            parser.error(f"{flag} is given twice, and takes one value")
        given.add(self.dest)
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from torchrepro.core.privacy.secrets import redact, secrets_in

        text = f"{self.prog}: error: {message}\nSee `{self.prog} --help`.\n"
        self.exit(2, redact(text, secrets_in(os.environ)))


def usage_of(name: str) -> str:
    """Name only the arguments and the flags that are required."""
    words = ["torchrepro", name]
    for flag in (flag for group in VERBS[name].groups.values() for flag in group):
        value = flag.options.get("metavar")
        if not flag.names[0].startswith("-"):
            shapes = {"?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}
            words.append(shapes.get(flag.options.get("nargs", ""), str(value)))
        elif flag.is_required:
            words.append(f"{flag.names[-1]} {value}")
    return " ".join([*words, "[flags]"])


def _description(name: str, verb: Verb) -> str:
    examples = "".join(f"\n  torchrepro {name} {example}" for example in verb.examples)
    return f"{verb.summary.capitalize()}. {verb.details}\n\nFor example:{examples}"


def _overview() -> str:
    lines = ["Run PyTorch's known crashes, and your own code, on real torch builds."]
    for topic, verbs in TOPICS.items():
        lines += ["", topic, *(f"  {name:9}{verb.summary}" for name, verb in verbs.items())]
    return "\n".join(lines)


def make_parsers() -> tuple[argparse.ArgumentParser, dict[str, _Parser]]:
    """Make the parser of the whole command line, and that of each command."""
    top = _Parser(
        prog="torchrepro",
        usage="torchrepro COMMAND [flags]",
        description=_overview(),
        epilog=f"torchrepro COMMAND --help gives its flags and examples.\n{_STATUSES}",
        formatter_class=_Formatter,
    )
    top.add_argument("--version", action="store_true", help="Print torchrepro's version.")
    top.add_argument(
        "--completion",
        action=_Once,
        choices=["bash", "zsh", "fish"],
        metavar="SHELL",
        help="Print the code that completes commands, flags and repro ids in bash, zsh or fish."
        ' Load it with: eval "$(torchrepro --completion bash)"',
    )
    commands = top.add_subparsers(prog="torchrepro", metavar="COMMAND", help=argparse.SUPPRESS)
    for name, verb in VERBS.items():
        command = commands.add_parser(
            name,
            help=verb.summary,
            usage=usage_of(name),
            description=_description(name, verb),
            epilog=_STATUSES,
            formatter_class=_Formatter,
            allow_abbrev=False,
            add_help=False,
        )
        for heading, flags in verb.groups.items():
            group = command.add_argument_group(heading)
            for flag in flags:
                group.add_argument(*flag.names, help=flag.help, **{"action": _Once, **flag.options})
        group = command.add_argument_group("Help")
        group.add_argument("-h", "--help", action="help", help="Print this help.")
        command.set_defaults(verb=name)
    return top, commands.choices


def _joined(words: list[str]) -> list[str]:
    """Join --pytest to its value, which argparse would take for a flag if it were, say, -x."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--pytest"] and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _answer_without_a_command(top: argparse.ArgumentParser, argv: list[str]) -> NoReturn:
    asked = top.parse_args(argv)
    if hasattr(asked, "verb") or (asked.version and asked.completion):
        top.error("--version and --completion stand alone")
    if asked.version:
        from importlib.metadata import version

        print(f"torchrepro {version('torchrepro')}")
    elif asked.completion:
        from torchrepro.cli.completion import shell_code

        print(shell_code(asked.completion))
    else:
        top.print_help()
        top.exit(2)
    top.exit()


def parse(argv: list[str]) -> argparse.Namespace:
    top, commands = make_parsers()
    if "_ARGCOMPLETE" in os.environ:  # set by the shell's code, for each Tab
        from torchrepro.cli.completion import complete

        complete(top, commands.values())
    if not argv or argv[0] not in commands:
        _answer_without_a_command(top, argv)
    end = argv.index("--") if "--" in argv else len(argv)
    arguments = commands[argv[0]].parse_intermixed_args(_joined(argv[1:end]))
    arguments.script_arguments = tuple(argv[end + 1 :])
    return arguments
