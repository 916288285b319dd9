"""What a flag is, and those that several commands share. Help and the manual are made from them."""

from pathlib import Path
from typing import Any

from torchrepro.commands import values

BUILD = "a torch version, `latest`, `nightly`, an interpreter or environment, or a pin file"


class Flag:
    """A flag, or an argument if its name has no dash. `options` go to argparse.

    `usage` is as help shows it, like "--jobs -j N". `otherwise` says in words what the default is.
    """

    def __init__(self, usage: str, meaning: str, otherwise: str = "", /, **options: Any) -> None:
        self.usage, self.options = usage, options
        *self.names, last = usage.split()
        self.takes_value = not last.startswith("-")
        if self.takes_value:
            options["metavar"] = last
        else:
            self.names.append(last)
            options["action"] = "store_true"
            otherwise = "off"
        self.meaning = meaning + " Can be repeated." * (options.get("default") == [])
        self.otherwise = otherwise or str(options.get("default") or "none")

    @property
    def is_required(self) -> bool:
        is_argument = not self.names[0].startswith("-")
        return bool(self.options.get("required")) or (
            is_argument and self.options.get("nargs") not in ("?", "*")
        )

    @property
    def help(self) -> str:
        return self.meaning + (" Required." if self.is_required else f" Default: {self.otherwise}.")


def repeated(usage: str, meaning: str, otherwise: str = "", /, **options: Any) -> Flag:
    return Flag(usage, meaning, otherwise, **{"action": "append", "default": [], **options})


def listed(usage: str, meaning: str, otherwise: str = "", /, **options: Any) -> Flag:
    """A repeated flag whose values may also be joined by commas."""
    options = {"action": "extend", "type": values.words, **options}
    return repeated(usage, meaning, otherwise, **options)


def output(name: str, meaning: str) -> Flag:
    return Flag(f"{name} FILE", meaning, "not written", type=values.output)


def targets(meaning: str, otherwise: str) -> Flag:
    return Flag("targets TARGET", meaning, otherwise, nargs="*")


def python(otherwise: str) -> Flag:
    meaning = "Use this Python: a version such as `3.12` or `3.14t`, or an interpreter's path."
    return Flag("--python PYTHON", meaning, otherwise, type=values.python)


def area(otherwise: str) -> Flag:
    return listed("--area AREA", "Keep the repros of this area, such as `profiler`.", otherwise)


COMMAND = repeated("--command COMMAND", "Run this command line as a target.")
PYTEST = repeated("--pytest 'ARGS'", "Run the suite that these arguments give to pytest.")
AREA = area("all")
AREA_OR_SETTING = area("the setting `areas`, else all")
CODE = repeated(
    "--code PATH",
    "Read these Python files and notebooks, to see which failures they can meet.",
    "the setting `code`",
)
SHARD = Flag("--shard I/N", "Take only part I of N of the work.", "all of it", type=values.shard)
MATRIX = (
    Flag("--torch BUILD", f"Use this one build: {BUILD}.", "the builds of the matrix"),
    Flag(
        "--matrix FILE",
        "Read the builds from this file.",
        "`./matrix.yaml`, else the bundled one",
        type=Path,
    ),
)
PROFILE = Flag("--profile NAME", "Use this list of builds in the matrix.", "`default`")
PROJECT = Flag(
    "--project PATH",
    "Install this folder or pin file for your own targets, with the build's torch.",
    "the build itself, if it is a pin file",
    type=Path,
)
PARTS = (
    listed("--extra NAME", "Also take this extra from the pin file.", "the setting `extras`"),
    listed("--group NAME", "Also take this group from the pin file.", "the setting `groups`"),
)
CACHE_LIMIT = Flag(
    "--cache-limit SIZE",
    "Keep the cache of builds under this size, such as `12GB`.",
    "half of the space that it could have, or more on a small disk",
    type=values.size,
)
EVIDENCE = Flag(
    "--evidence FOLDER",
    "Keep the evidence in this folder.",
    "`evidence` beside the repros' folder; for an installed catalogue, `./evidence`",
    type=Path,
)
JSON = output("--json", "Write all the results as JSON. For any report, `-` is standard output.")
IDLE_STRICT = Flag("--strict", "Has no effect here; only `run` and `report` use it.")

Groups = dict[str, tuple[Flag, ...]]  # by their headings

INSTALLING: Groups = {
    "Installing": (
        python("the matrix's, else `.python-version`, else the newest that fits"),
        Flag(
            "--source SOURCE",
            "Take torch from here: `pypi`, one of PyTorch's indexes such as `cpu`, `cu128` or"
            " `nightly-cpu`, an index URL, or a folder of wheels.",
            "`pypi`; for nightlies, `nightly-cpu`",
        ),
        listed(
            "--backend BACKEND",
            "Run distributed repros with `gloo` or `nccl`.",
            "all that a repro has",
            type=values.backends,
        ),
        repeated(
            "--with REQUIREMENT",
            "Also install this, such as `'numpy<2'`.",
            dest="requirements",
            type=values.requirement,
        ),
        *PARTS,
        CACHE_LIMIT,
    )
}
ATTEMPTS: Groups = {
    "Attempts": (
        Flag(
            "--attempts N",
            "Run each target exactly N times on each build.",
            "until it fails, or its failure rate is ruled out",
            type=values.count,
        ),
        Flag(
            "--min-rate RATE",
            "Rule out a failure as rare as this, where no rate is on record.",
            "0.1 for a known race and in `gate`, `reduce` and `triage`; 0.2 in `new`;"
            " `run` makes one attempt",
            type=values.rate,
        ),
        Flag(
            "--confidence LEVEL",
            "Be this sure of the answer.",
            type=values.confidence,
            default=0.95,
        ),
        Flag(
            "--timeout SECONDS",
            "Call an attempt a hang after this long, not counting the import of torch.",
            "the repro's own, else 60 without progress",
            type=values.seconds,
        ),
        Flag("--budget SECONDS", "Start no attempt after this.", "no limit", type=values.seconds),
        Flag(
            "--jobs -j N",
            "Run this many cases at once.",
            "one for each core, and half as many again for expected hangs",
            type=values.count,
        ),
        Flag(
            "--memory-limit SIZE",
            "End an attempt that uses more than this, such as `4GB`.",
            "half of the machine's memory",
            type=values.size,
        ),
        Flag("--workaround", "Run each repro's workaround instead of its failure."),
        Flag("--fresh", "Start a new interpreter for every attempt, instead of forking one."),
        Flag("--no-trace", "Do without ptrace, which leaves some crashes unseen."),
    )
}
REPORTS: Groups = {
    "Reports": (
        JSON,
        output("--junit", "Write JUnit XML, for a CI system's test tab."),
        output("--markdown", "Write Markdown, for a job summary, a comment or an issue."),
        output("--html", "Write a page that works offline."),
    )
}
RUNNING = INSTALLING | ATTEMPTS | REPORTS
