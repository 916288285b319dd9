"""The reference of commands and flags, from the table that --help is made of."""

from collections.abc import Sequence

from torchrepro.cli.flags import RUNNING, Flag
from torchrepro.cli.parser import usage_of
from torchrepro.cli.verbs import VERBS

PAGE = "docs/reference/commands.md"

_OPENING = """\
# Commands and flags

<!-- Written by `python tools/refresh.py`, from src/torchrepro/cli/. -->

`torchrepro COMMAND --help` prints the same, and the [glossary](glossary.md) explains the terms.
`torchrepro --version` prints the version. For Tab to complete commands, flags and repro ids, put
`eval "$(torchrepro --completion bash)"` in your shell's startup file, or the same with `zsh`.
In fish, use `torchrepro --completion fish | source`.
"""


def flags_page() -> str:
    parts = [_OPENING, " · ".join(f"[{name}](#{name})" for name in VERBS) + "\n"]
    for name, verb in VERBS.items():
        shared = [
            heading for heading, flags in verb.groups.items() if RUNNING.get(heading) == flags
        ]
        own = [f for heading, flags in verb.groups.items() if heading not in shared for f in flags]
        examples = "".join(f"torchrepro {name} {example}\n" for example in verb.examples)
        parts += [
            f"## {name}\n",
            f"`{usage_of(name)}`\n",
            f"{verb.summary.capitalize()}. {verb.details}\n",
            f"```sh\n{examples}```\n",
            _table(own),
        ]
        if shared:
            links = (f"[{heading.lower()}](#flags-for-{heading.lower()})" for heading in shared)
            parts.append(f"It also takes the flags for {', '.join(links)}.\n")
    for heading, flags in RUNNING.items():
        parts += [f"## Flags for {heading.lower()}\n", _table(flags)]
    return "\n".join(parts)


def _table(flags: Sequence[Flag]) -> str:
    rows = ["| Flag | Meaning | Default |", "| --- | --- | --- |"]
    for flag in flags:
        name = flag.usage if flag.usage.startswith("-") else flag.options["metavar"]
        default = "required" if flag.is_required else flag.otherwise
        rows.append(f"| `{name.replace(' -', ', -')}` | {flag.meaning} | {default} |")
    return "\n".join(rows) + "\n"
