"""Makes flags and help from a command's request, and reads the command line into one."""

import argparse
import itertools
import os
from typing import TYPE_CHECKING, Any, NoReturn

from torchrepro.commands import table
from torchrepro.core.errors import BadValue

if TYPE_CHECKING:  # `torchrepro --help` needs none of it
    from torchrepro.commands.request import Option, Request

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
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from torchrepro.core.privacy.secrets import redact, secrets_in

        text = f"{self.prog}: error: {message}\nSee `{self.prog} --help`.\n"
        self.exit(2, redact(text, secrets_in(os.environ)))


def flags_of(command: str) -> "list[Option]":
    """Arguments and required flags, then the flags that most people need, then the rest."""
    kind = table.request_type(command)
    options = [one for one in kind.options() if one.usage]
    first = [one for one in options if one.is_required or not one.flags]
    first += [one for name in kind.common for one in options if one.name == name]
    return first + [one for one in options if one not in first]


def usage_of(command: str) -> str:
    """Name only the arguments and the flags that are required."""
    words = ["torchrepro", command]
    for one in flags_of(command):
        word = " ".join(one.usage.split()[-2:]) + (" ..." if one.is_repeated else "")
        if one.is_required or not one.flags:
            words.append(word if one.is_required else f"[{word}]")
    return " ".join([*words, "[flags]"])


def description_of(command: str) -> str:
    details = " ".join((table.request_type(command).__doc__ or "").split())
    return f"{table.COMMANDS[command].capitalize()}. {details}"


def command_parser(command: str) -> argparse.ArgumentParser:
    kind = table.request_type(command)
    examples = "".join(f"\n  torchrepro {command} {example}" for example in kind.examples)
    parser = _Parser(
        prog=f"torchrepro {command}",
        usage=usage_of(command),
        description=f"{description_of(command)}\n\nFor example:{examples}",
        epilog=_STATUSES,
        formatter_class=_Formatter,
        allow_abbrev=False,
        add_help=False,
    )

    def heading_of(one: "Option") -> str:
        is_first = one.is_required or not one.flags or one.name in kind.common
        return "Most used" if is_first else one.heading or f"More for {command}"

    headings = dict.fromkeys(["Most used", f"More for {command}", *map(heading_of, kind.options())])
    groups = {heading: parser.add_argument_group(heading) for heading in [*headings, "Help"]}
    for one in flags_of(command):
        groups[heading_of(one)].add_argument(*one.flags, dest=one.keyword, **_argparse_options(one))
    groups["Help"].add_argument("-h", "--help", action="help", help="Print this help.")
    return parser


def _argparse_options(one: "Option") -> dict[str, Any]:
    """argparse only collects the words. The request reads them."""
    ending = "Required." if one.is_required else f"Default: {one.default_in_words}."
    help, metavar = f"{one.sentences} {ending}", one.usage.split()[-1]
    if one.annotation is bool:
        return {"help": help, "action": "store_true"}
    if one.flags:
        action = "append" if one.is_repeated else _Once
        return {"help": help, "metavar": metavar, "action": action, "required": one.is_required}
    many, single = ("+", None) if one.is_required else ("*", "?")
    return {"help": help, "metavar": metavar, "nargs": many if one.is_repeated else single}


def top_parser() -> argparse.ArgumentParser:
    lines = ["Run PyTorch's known crashes, and your own code, on real torch builds."]
    for topic, commands in table.TOPICS.items():
        lines += ["", topic, *(f"  {name:9}{summary}" for name, summary in commands.items())]
    top = _Parser(
        prog="torchrepro",
        usage="torchrepro COMMAND [flags]",
        description="\n".join(lines),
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
    return top


def _answer_without_a_command(argv: list[str]) -> NoReturn:
    top = top_parser()
    top.add_argument("command", nargs="?", choices=table.COMMANDS, help=argparse.SUPPRESS)
    asked = top.parse_args(argv)
    if asked.command or (asked.version and asked.completion):
        top.error("--version and --completion stand alone")
    if asked.version:
        from importlib.metadata import version

        print(f"torchrepro {version('torchrepro')}")
    elif asked.completion:
        from argcomplete import shellcode

        print(shellcode(["torchrepro"], shell=asked.completion))
    else:
        top.print_help()
        top.exit(2)
    top.exit()


def _joined(words: list[str]) -> list[str]:
    """Join --pytest to its value, which argparse would take for a flag if it were, say, -x."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--pytest"] and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def parse(argv: list[str]) -> "Request":
    if not argv or argv[0] not in table.COMMANDS:
        _answer_without_a_command(argv)
    parser, kind = command_parser(argv[0]), table.request_type(argv[0])
    ours = [*itertools.takewhile("--".__ne__, argv)]
    given = vars(parser.parse_intermixed_args(_joined(ours[1:])))
    if theirs := argv[len(ours) + 1 :]:
        if all(one.name != "arguments" for one in kind.options()):
            parser.error("what follows -- is for scripts, and this command runs none of yours")
        given["arguments"] = theirs
    try:
        request: Request = kind.of(given, as_flags=True)
    except BadValue as error:
        parser.error(str(error))
    return request
