"""Every command and flag. Imports almost nothing, so that --help is quick."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from torchrepro.commands import values
from torchrepro.report import RENDERERS

_BUILD = "a torch version, latest, nightly, an interpreter or environment, or a pin file"
_EPILOG = "Exit status: 0 nothing wrong, 1 a finding, 2 could not tell."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        from torchrepro.core.secrets import redact, secrets_in

        text = f"{self.prog}: error: {message}\nSee `{self.prog} --help`.\n"
        self.exit(2, redact(text, secrets_in(os.environ)))


def _targets(parser: _Parser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a repro id, a glob of ids, a script or a folder",
    )
    add("--command", action="append", default=[], help="a command line as a target")
    add(
        "--pytest",
        action="append",
        default=[],
        metavar="'ARGS'",
        help="pytest's arguments for a suite, of which each test is a case",
    )


def _area(parser: _Parser) -> None:
    parser.add_argument(
        "--area", type=values.words, action="extend", default=[], help="only repros of this area"
    )


def _code(parser: _Parser) -> None:
    parser.add_argument(
        "--code",
        action="append",
        default=[],
        metavar="PATH",
        help="your Python files and notebooks, to see which failures they can meet",
    )


def _origin(parser: _Parser) -> None:
    add = parser.add_argument_group("builds").add_argument
    add("--python", type=values.python, help="3.12, or the path of an interpreter")
    add("--source", help="pypi (default), cpu, cu128, nightly-cpu, an index URL or a wheel folder")
    add("--backend", type=values.backends, action="extend", default=[], help="gloo or nccl")
    add(
        "--with",
        dest="requirements",
        type=values.requirement,
        action="append",
        default=[],
        metavar="REQUIREMENT",
        help="also install this",
    )
    _parts(parser)
    _cache_limit(parser)


def _parts(parser: _Parser) -> None:
    for kind in ("extra", "group"):
        parser.add_argument(
            f"--{kind}",
            type=values.words,
            action="extend",
            default=[],
            metavar="NAME",
            help=f"also take this {kind} from the pin file",
        )


def _project(parser: _Parser) -> None:
    parser.add_argument(
        "--project",
        type=Path,
        metavar="PATH",
        help="a folder or pin file to install for your own targets, with the build's torch",
    )


def _cache_limit(parser: _Parser) -> None:
    parser.add_argument("--cache-limit", type=values.size, metavar="SIZE", help="like 12GB")


def _cells(parser: _Parser) -> None:
    add = parser.add_argument_group("matrix").add_argument
    add("--torch", metavar="BUILD", help=f"one build instead of the matrix: {_BUILD}")
    add("--matrix", type=Path, metavar="FILE", help="default: ./matrix.yaml, else the bundled one")
    add("--profile", metavar="NAME", help="default: default")
    _origin(parser)


def _shard(parser: _Parser) -> None:
    parser.add_argument("--shard", type=values.shard, metavar="I/N", help="only this part")


def _running(parser: _Parser) -> None:
    add = parser.add_argument_group("attempts").add_argument
    add("--timeout", type=values.seconds, metavar="SECONDS", help="not counting importing torch")
    add("--jobs", "-j", type=values.count, metavar="N", help="default: the cores available")
    add("--attempts", type=values.count, metavar="N", help="exactly N, with no early stop")
    add("--confidence", type=values.confidence, default=0.95, help="default: 0.95")
    add("--min-rate", type=values.rate, help="the rarest failure to rule out, if none is recorded")
    add("--budget", type=values.seconds, metavar="SECONDS", help="start no attempt after this")
    add(
        "--memory-limit", type=values.size, metavar="SIZE", help="per attempt; default: half of RAM"
    )
    add("--workaround", action="store_true", help="run each repro's workaround instead")
    add("--fresh", action="store_true", help="never fork attempts from a warm process")
    add("--no-trace", action="store_true", help="do without ptrace")
    add("--strict", action="store_true", help="an expected failure that stays away is a finding")
    _reports(parser)


def _json(parser: _Parser) -> None:
    parser.add_argument("--json", type=values.output, metavar="FILE", help="- for standard output")


def _reports(parser: _Parser) -> None:
    _json(parser)
    for kind in (kind for kind in RENDERERS if kind != "json"):
        parser.add_argument(f"--{kind}", type=values.output, metavar="FILE")


def _run(parser: _Parser) -> None:
    for add_flags in (_targets, _area, _cells, _project, _shard, _running):
        add_flags(parser)
    parser.add_argument("--slow", action="store_true", help="also run the repros marked slow")
    parser.add_argument("--git-bisect", action="store_true", help="exit 0, 1 or 125 for git bisect")


def _plan(parser: _Parser) -> None:
    for add_flags in (_cells, _shard, _json):
        add_flags(parser)
    add = parser.add_argument_group("for a fleet").add_argument
    add(
        "--write-matrix", type=values.output, metavar="FILE", help="the matrix, all versions pinned"
    )
    add("--github-matrix", type=values.output, metavar="FILE", help="shards as an Actions matrix")
    add("--shards", type=values.count, metavar="N", help="default: one for each build")


def _list(parser: _Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    _area(parser)
    _json(parser)
    parser.add_argument("--markdown", type=values.output, metavar="FILE", help="a catalogue page")
    parser.add_argument("--html", type=values.output, metavar="FILE", help="the evidence as a map")


def _show(parser: _Parser) -> None:
    parser.add_argument("id", metavar="ID")
    _json(parser)


def _new(parser: _Parser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    add(
        "--from",
        dest="script",
        type=Path,
        metavar="SCRIPT",
        help="wrap this failing script, or triage's folder",
    )
    add("--folder", type=Path, default=Path("repros"), help="default: repros")
    add("--torch", metavar="BUILD", help="where the script fails")
    _project(parser)
    _origin(parser)
    _running(parser)


def _gate(parser: _Parser) -> None:
    _targets(parser)
    _area(parser)
    add = parser.add_argument_group("sides").add_argument
    add("--from", dest="from_build", metavar="BUILD", help=f"what you have: {_BUILD}")
    add("--to", dest="to_build", metavar="BUILD", required=True, help="what you move to")
    add("--from-ref", metavar="REF", help="read the baseline's pin file at this git revision")
    for side in ("from", "to"):
        add(f"--{side}-python", type=values.python, metavar="PYTHON")
        add(f"--{side}-source", metavar="SOURCE")
        add(f"--{side}-with", type=values.requirement, action="append", default=[], metavar="REQ")
    add("--require", type=values.words, action="extend", default=[], help="a repro or backend")
    add("--only-failed", type=Path, metavar="RESULTS", help="run just what failed in that gate")
    for add_flags in (_code, _origin, _project, _shard, _running):
        add_flags(parser)


def _check(parser: _Parser) -> None:
    add = parser.add_argument
    add("build", nargs="?", metavar="BUILD", help=f"{_BUILD}; default: the current environment")
    add("--python", type=values.python, help="3.12, or the path of an interpreter")
    add("--source", help="where `latest`, `nightly` or a range is looked up")
    for add_flags in (_code, _parts, _area, _json):
        add_flags(parser)


def _rank(parser: _Parser) -> None:
    add = parser.add_argument
    add("specifier", metavar="SPECIFIER", help="the releases to choose from, like '>=2.4,<2.17'")
    add("--python", type=values.python, help="3.12, or the path of an interpreter")
    for add_flags in (_code, _area, _json):
        add_flags(parser)


def _bisect(parser: _Parser) -> None:
    _targets(parser)
    add = parser.add_argument
    add("--good", metavar="VERSION", help="a version or a date; without it, step back from --bad")
    add("--bad", metavar="VERSION", help="a version, a date, latest or nightly")
    add("--unexpected", type=Path, metavar="RESULTS", help="bisect each unexpected case in it")
    add("--restart", action="store_true", help="forget an interrupted search")
    _project(parser)
    _origin(parser)
    _running(parser)


def _match(parser: _Parser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a log or a results file; - for standard input")
    add("--torch", metavar="VERSION", help="the job's torch, if the log does not say")
    add("--python", type=values.python, help="the job's Python, if the log does not say")
    _json(parser)


def _shrinking(parser: _Parser, out: str, meaning: str) -> None:
    add = parser.add_argument
    add("script", type=Path, metavar="SCRIPT", help="the script that fails; it is never changed")
    add("--out", "-o", type=Path, required=True, metavar=out, help=meaning)
    add("--torch", metavar="BUILD", help="where it fails; default: the current environment")
    for add_flags in (_project, _origin, _running):
        add_flags(parser)


def _reduce(parser: _Parser) -> None:
    _shrinking(parser, "OUT", "where to write the smaller script")


def _triage(parser: _Parser) -> None:
    _shrinking(parser, "FOLDER", "where to write repro.py and report.md")


def _explore(parser: _Parser) -> None:
    add = parser.add_argument
    add("id", metavar="ID")
    add("--torch", metavar="BUILD", help="default: the newest release on record that fails")
    add("--examples", type=values.count, default=50, metavar="N", help="tries before giving up")
    _origin(parser)
    _running(parser)


def _record(parser: _Parser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="RESULTS")
    parser.add_argument(
        "--evidence", type=Path, metavar="FOLDER", help="default: beside the repros"
    )


def _sweep(parser: _Parser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument("--evidence", type=Path, metavar="FOLDER")
    for add_flags in (_area, _cells, _running):
        add_flags(parser)


def _report(parser: _Parser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="RESULTS")
    parser.add_argument("--strict", action="store_true", help="as for `run`")
    parser.add_argument("--rejudge", action="store_true", help="apply today's waivers to a gate")
    _reports(parser)


def _cache(parser: _Parser) -> None:
    parser.add_argument("action", choices=["list", "prune"])
    _cache_limit(parser)
    _json(parser)


_COMMANDS = {
    "run": (_run, "run targets over the matrix, or on one build"),
    "plan": (_plan, "print the matrix's cells and download sizes; install nothing"),
    "list": (_list, "list the catalogue"),
    "show": (_show, "show one repro"),
    "new": (_new, "scaffold a repro, or wrap a failing script"),
    "gate": (_gate, "will this upgrade bring a crash that we don't have today?"),
    "check": (_check, "say from evidence what affects a build; run nothing"),
    "rank": (_rank, "which release should we move to? Runs nothing"),
    "bisect": (_bisect, "find the adjacent builds where behaviour changes"),
    "match": (_match, "is the failure in this log a known one? Runs nothing"),
    "reduce": (_reduce, "shrink a script while it fails in the same way"),
    "triage": (_triage, "reproduce, match, reduce and bisect a script, and write a report"),
    "explore": (_explore, "find a repro's smallest failing parameters"),
    "record": (_record, "fold results into the evidence"),
    "sweep": (_sweep, "measure what the evidence lacks, and record it"),
    "report": (_report, "merge results files and render them"),
    "cache": (_cache, "list builds; prune all not in use, or down to --cache-limit"),
}


def _joined(words: list[str]) -> list[str]:
    """Join --pytest to its value, which argparse would take for a flag if it were, say, -x."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--pytest"] and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def parse(argv: list[str]) -> argparse.Namespace:
    top = _Parser(
        prog="torchrepro",
        description="Run known PyTorch crashes on real builds, gate upgrades and bisect.",
        epilog=_EPILOG,
    )
    top.add_argument("--version", action="store_true")
    commands = top.add_subparsers(metavar="COMMAND", parser_class=_Parser)
    for name, (add_flags, summary) in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=_EPILOG, allow_abbrev=False
        )
        add_flags(command)
        command.set_defaults(verb=name)
    if not argv or argv[0] not in _COMMANDS:
        if top.parse_args(argv).version:
            from importlib.metadata import version

            print(f"torchrepro {version('torchrepro')}")
            top.exit()
        top.print_help()
        top.exit(2)
    end = argv.index("--") if "--" in argv else len(argv)
    arguments = commands.choices[argv[0]].parse_intermixed_args(_joined(argv[1:end]))
    arguments.script_arguments = tuple(argv[end + 1 :])
    reports = [path for kind in RENDERERS if (path := getattr(arguments, kind, None))]
    files = [path.resolve() for path in reports if str(path) != "-" and not path.is_char_device()]
    if len(set(files)) < len(files):
        commands.choices[argv[0]].error("two reports would be written to the same file")
    return arguments
