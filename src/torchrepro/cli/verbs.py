"""Every command: what it does, its examples and its flags."""

from pathlib import Path
from typing import NamedTuple

from torchrepro.cli import flags
from torchrepro.cli.flags import BUILD, RUNNING, Flag, Groups, listed, output, repeated
from torchrepro.commands import values


class Verb(NamedTuple):
    summary: str
    details: str
    examples: tuple[str, ...]  # each without "torchrepro" and the command's name
    groups: Groups


_JSON = {"Reports": (flags.JSON,)}
_ANY_TARGET = "A repro's id, a glob of ids, a script, a notebook or a folder of them."
_REPROS = flags.targets("A repro's id or path, a glob of ids, or a folder.", "every repro")
_ID = Flag("id ID", "A repro's id or path.")
_RESULTS = Flag("files RESULTS", "Files that `--json` wrote.", nargs="+", type=Path)

_CHECK = Verb(
    "say which known failures affect a build",
    "It answers from recorded evidence, and installs nothing. Exits 1 if a failure affects the"
    " build; with `--code`, only if your code can meet it or uses a name that the build lacks.",
    ("2.4.0 --python 3.12", "uv.lock --code src"),
    {
        "Build": (
            Flag("build BUILD", f"The build: {BUILD}.", "the active environment", nargs="?"),
            flags.python("`.python-version`, else the one with the most failures on record"),
            Flag("--source SOURCE", "Look up `latest`, `nightly` or a range here.", "`pypi`"),
            *flags.PARTS,
        ),
        "What matters to you": (flags.CODE, flags.AREA_OR_SETTING),
        **_JSON,
    },
)
_RANK = Verb(
    "order torch releases by their known failures",
    "The best comes first. It answers from recorded evidence, and installs nothing.",
    ("'>=2.4,<2.17' --code src",),
    {
        "Releases": (
            Flag("specifier SPECIFIER", "The range to choose from, such as `'>=2.4,<2.17'`."),
            flags.python("`.python-version`, else the one that most of them have"),
        ),
        "What matters to you": (flags.CODE, flags.AREA_OR_SETTING),
        **_JSON,
    },
)
_LIST = Verb(
    "list the repros",
    "A repro is a small script that shows one known failure.",
    ("--area profiler", "--html evidence.html"),
    {
        "Repros": (_REPROS, flags.AREA),
        "Reports": (
            flags.JSON,
            output("--markdown", "Write a table of the repros and their workarounds."),
            output("--html", "Write the evidence as a page that works offline."),
        ),
    },
)
_SHOW = Verb(
    "explain one repro",
    "It says what goes wrong, on which builds, and how to avoid it.",
    ("nested_profilers",),
    {"Repro": (_ID,), **_JSON},
)
_RUN = Verb(
    "run repros, scripts or tests on real builds",
    "Exits 1 for a failure that was not expected. What follows `--` goes to the scripts."
    " Without `--torch` it downloads every build of the matrix; `plan` gives the size.",
    (
        "nested_profilers --torch 2.4.0 --python 3.12",
        "train.py --torch 2.8.0 --project . -- --epochs 1",
    ),
    {
        "What to run": (
            flags.targets(_ANY_TARGET, "every repro that is not slow"),
            flags.COMMAND,
            flags.PYTEST,
            flags.AREA,
            Flag("--slow", "Also run the slow repros. Naming targets or an area does so too."),
            flags.SHARD,
        ),
        "Builds": (*flags.MATRIX, flags.PROFILE, flags.PROJECT),
        "Exit status": (
            Flag("--strict", "Also exit 1 if an expected failure stays away."),
            Flag("--git-bisect", "Exit 0, 1 or 125, as `git bisect run` wants."),
        ),
        **RUNNING,
    },
)


def _side(side: str, name: str) -> tuple[Flag, ...]:
    return (
        Flag(f"--{side}-python PYTHON", f"The {name}'s Python.", "`--python`", type=values.python),
        Flag(
            f"--{side}-source SOURCE",
            f"Take the {name}'s torch from here.",
            "the pin file's index, else `--source`",
        ),
        repeated(
            f"--{side}-with REQUIREMENT",
            f"Also install this for the {name}.",
            type=values.requirement,
        ),
    )


_GATE = Verb(
    "block an upgrade that brings a new failure",
    "It runs the same targets on the build that you have, the baseline, and on the one that you"
    " want, the candidate. Exits 1 for a failure that the candidate brings.",
    (
        "--from 2.3.1 --to 2.4.0 --python 3.12 --area profiler",
        "--from-ref origin/main --to uv.lock --pytest tests",
    ),
    {
        "The two builds": (
            Flag("--to BUILD", f"The candidate: {BUILD}.", dest="to_build", required=True),
            Flag(
                "--from BUILD", "The baseline.", "with `--from-ref`, as `--to`", dest="from_build"
            ),
            Flag("--from-ref REF", "Read the baseline's pin file at this git revision."),
            *_side("from", "baseline"),
            *_side("to", "candidate"),
            flags.PROJECT,
        ),
        "What to run": (
            flags.targets(
                _ANY_TARGET,
                "without `--command` and `--pytest`, every repro and the targets in your settings",
            ),
            flags.COMMAND,
            flags.PYTEST,
            flags.AREA_OR_SETTING,
            flags.CODE,
            Flag(
                "--only-failed RESULTS",
                "Run only what was new or inconclusive in this gate's `--json` file.",
                type=Path,
            ),
            flags.SHARD,
        ),
        "Exit status": (
            listed(
                "--require NAME",
                "Exit 2 if this repro or backend is skipped.",
                "the setting `require`, if no target is named",
            ),
            flags.IDLE_STRICT,
        ),
        **RUNNING,
    },
)
_BISECT = Verb(
    "find the build that brought a failure, or fixed it",
    "It searches releases or nightlies for one target. Exits 0 for two adjacent builds.",
    ("crash.py --good 2.3.1 --bad 2.8.0 --python 3.12", "crash.py --bad nightly"),
    {
        "The search": (
            flags.targets("A repro's id or a script.", "`--command` or `--pytest`"),
            flags.COMMAND,
            flags.PYTEST,
            Flag(
                "--bad VERSION",
                "A build that fails: a version, a nightly's date, `latest` or `nightly`.",
                "from `--unexpected`; one of the two is needed",
            ),
            Flag(
                "--good VERSION",
                "A build that does not fail. One later than `--bad` finds the fix.",
                "step back from `--bad`",
            ),
            Flag(
                "--unexpected RESULTS",
                "Bisect each unexpected failure in this `--json` file.",
                type=Path,
            ),
            Flag("--restart", "Forget an interrupted search instead of resuming it."),
            flags.PROJECT,
            flags.IDLE_STRICT,
        ),
        **RUNNING,
    },
)
_MATCH = Verb(
    "find the known failures that a log looks like",
    "It runs nothing. Exits 0 if one fits well, and otherwise 2.",
    ("job.log --torch 2.4.0",),
    {
        "The failure": (
            Flag("file FILE", "A log, a `--json` file, or `-` for standard input.", type=Path),
            Flag("--torch VERSION", "The torch that the job ran on.", "what the log says"),
            Flag("--python PYTHON", "Its Python.", "what the log says", type=values.python),
        ),
        **_JSON,
    },
)


_WRITABLE = repeated(
    "--writable PATH",
    "Let copies of the script write here too. `/` turns all confinement off.",
    "only a scratch folder",
    type=Path,
)


def _shrinking(out: str, meaning: str) -> Groups:
    own = (
        Flag("script SCRIPT", "The script that fails. It is never changed.", type=Path),
        Flag(f"--out -o {out}", meaning, type=Path, required=True),
        Flag("--torch BUILD", "The build on which it fails.", "the active environment"),
        flags.PROJECT,
        _WRITABLE,
    )
    return {"The script": own, **RUNNING}


_REDUCE = Verb(
    "shrink a script while it fails in the same way",
    "It runs hundreds of changed copies of the script, which the kernel confines. What follows"
    " `--` goes to the script. Exits 0 once the result has failed in a fresh interpreter.",
    ("job.py -o small.py --torch 2.4.0",),
    _shrinking("OUT", "Write the smaller script to this file."),
)
_TRIAGE = Verb(
    "match, reduce and bisect a script, and write a report",
    "Like `reduce`, it runs changed copies of the script, confined. What follows `--`"
    " goes to the script. Exits 0 once both files are written.",
    ("job.py -o out --torch 2.4.0 --budget 600",),
    _shrinking("FOLDER", "Write `repro.py` and `report.md` into this folder."),
)
_NEW = Verb(
    "write a new repro",
    "With `--from`, it runs the script and describes its failure in the repro's header.",
    ("my_crash --from crash.py --torch 2.4.0",),
    {
        "The repro": (
            Flag("name NAME", "Its id, of lower-case letters, digits and `_`."),
            Flag(
                "--from SCRIPT",
                "Wrap this failing script, or the folder that `triage` wrote.",
                "a blank repro",
                dest="script",
                type=Path,
            ),
            Flag("--folder FOLDER", "Write it here.", type=Path, default=Path("repros")),
            Flag("--torch BUILD", "The build on which it fails.", "the one that the script pins"),
            flags.PROJECT,
            _WRITABLE,
            flags.IDLE_STRICT,
        ),
        **RUNNING,
    },
)
_EXPLORE = Verb(
    "find the smallest parameters with which a repro fails",
    "It searches the `parameters` in the repro's header. Exits 2 if no values failed.",
    ("fork_after_set_num_threads",),
    {
        "The search": (
            _ID,
            Flag("--torch BUILD", "Search on this build.", "the newest on record that fails"),
            Flag("--examples N", "Give up after this many tries.", type=values.count, default=50),
            flags.IDLE_STRICT,
        ),
        **RUNNING,
    },
)
_RECORD = Verb(
    "add a run's results to the evidence",
    "Recording the same results twice changes nothing.",
    ("results.json",),
    {"Files": (_RESULTS, flags.EVIDENCE)},
)
_SWEEP = Verb(
    "measure what the evidence lacks, and record it",
    "Without `--torch` it installs every minor release in turn. It can be stopped and resumed."
    " Exits 1 if a repro does not do what its header says.",
    ("repros/my_crash.py --cache-limit 20GB",),
    {
        "Repros": (_REPROS, flags.AREA, flags.EVIDENCE),
        "Builds": (*flags.MATRIX, Flag("--profile NAME", flags.PROFILE.meaning, "`releases`")),
        **RUNNING,
    },
)
_PLAN = Verb(
    "list a run's builds and their download sizes",
    "It installs nothing.",
    ("--profile releases", "--write-matrix pinned.yaml"),
    {
        "Builds": (*flags.MATRIX, flags.PROFILE, flags.SHARD),
        "For several machines": (
            output("--write-matrix", "Write the matrix with every version pinned."),
            output("--github-matrix", "Write the shards as a matrix for GitHub Actions."),
            Flag("--shards N", "Make this many shards.", "one for each build", type=values.count),
        ),
        **flags.INSTALLING,
        **_JSON,
    },
)
_REPORT = Verb(
    "merge results files, and write them in other formats",
    "It runs nothing, and exits as the run did.",
    ("results.json --html report.html", "gate.json --rejudge"),
    {
        "Results": (
            _RESULTS,
            Flag("--strict", "Also exit 1 if an expected failure stayed away."),
            Flag("--rejudge", "Apply today's waivers to a gate."),
        ),
        **flags.REPORTS,
    },
)
_CACHE = Verb(
    "list or remove the installed builds",
    "`TORCHREPRO_CACHE` moves the cache.",
    ("list", "prune --cache-limit 12GB"),
    {
        "The cache": (
            Flag(
                "action ACTION",
                "`list` shows the builds. `prune` removes all that are not in use or, with"
                " `--cache-limit`, enough of them.",
                choices=["list", "prune"],
            ),
            flags.CACHE_LIMIT,
        ),
        **_JSON,
    },
)

TOPICS = {
    "Does a known crash affect us?": {
        "check": _CHECK,
        "rank": _RANK,
        "list": _LIST,
        "show": _SHOW,
        "run": _RUN,
    },
    "Will this upgrade break us?": {"gate": _GATE},
    "Which build broke it?": {"bisect": _BISECT},
    "Our job crashed. Is it known?": {"match": _MATCH, "reduce": _REDUCE, "triage": _TRIAGE},
    "Adding a repro": {"new": _NEW, "explore": _EXPLORE, "record": _RECORD, "sweep": _SWEEP},
    "Housekeeping": {"plan": _PLAN, "report": _REPORT, "cache": _CACHE},
}
VERBS = {name: verb for verbs in TOPICS.values() for name, verb in verbs.items()}
