"""The reference of commands and flags, from the options that --help is made of."""

from collections.abc import Iterable

from torchrepro.cli.parser import description_of, flags_of, usage_of
from torchrepro.commands import table
from torchrepro.commands.options import Attempting, ComparingResults
from torchrepro.commands.request import Option

PAGE = "docs/reference/commands.md"

_OPENING = """\
# Commands and flags

<!-- Written by `python tools/refresh.py`, from each command's request. -->

`torchrepro COMMAND --help` prints the same, and the [glossary](glossary.md) explains the terms.
`torchrepro --version` prints the version. For Tab to complete commands, flags and repro ids, put
`eval "$(torchrepro --completion bash)"` in your shell's startup file, or the same with `zsh`.
In fish, use `torchrepro --completion fish | source`.
"""


def flags_page() -> str:
    shared: dict[str, list[Option]] = {}
    for option in (*Attempting.options(), *ComparingResults.options()):
        if option.heading and option.usage:
            shared.setdefault(option.heading.lower(), []).append(option)
    parts = [_OPENING, " · ".join(f"[{name}](#{name})" for name in table.COMMANDS) + "\n"]
    for name in table.COMMANDS:
        kind, flags = table.request_type(name), flags_of(name)
        examples = "".join(f"torchrepro {name} {example}\n" for example in kind.examples)
        headings = dict.fromkeys(one.heading.lower() for one in flags if one.heading)
        links = [f"[{heading}](#flags-for-{heading.replace(' ', '-')})" for heading in headings]
        idle = [
            f"`{one.flags[0]}`"
            for heading in headings
            for one in shared[heading]
            if one.name in kind.without
        ]
        parts += [
            f"## {name}\n",
            f"`{usage_of(name)}`\n",
            f"{description_of(name)}\n",
            f"```sh\n{examples}```\n",
            _table(one for one in flags if not one.heading),
            f"It also takes the flags for {', '.join(links)}"
            + (f", but not {', '.join(idle)}.\n" if idle else ".\n"),
        ]
    for heading, options in shared.items():
        parts += [f"## Flags for {heading}\n", _table(options)]
    return "\n".join(parts)


def _table(options: Iterable[Option]) -> str:
    rows = ["| Flag | Meaning | Default |", "| --- | --- | --- |"]
    for one in options:
        default = "required" if one.is_required else one.default_in_words
        rows.append(f"| `{one.usage.replace(' -', ', -')}` | {one.sentences} | {default} |")
    return "\n".join(rows) + "\n"
