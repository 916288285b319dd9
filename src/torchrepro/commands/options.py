"""The options that several commands share."""

from pathlib import Path
from typing import ClassVar, Literal

from torchrepro.commands import values
from torchrepro.commands.request import REQUIRED, Request, option, output
from torchrepro.core.errors import InputError

BUILD = "a torch version, `latest`, `nightly`, an interpreter or environment, or a pin file"
A_PYTHON = "Use this Python: a version such as `3.12` or `3.14t`, or an interpreter's path."
_AN_AREA = "Keep the repros of this area, such as `profiler`."
Words = tuple[str, ...]


class Reporting(Request):
    heading = "Reports"
    json: Path | None = output(
        "--json", "Write all the results as JSON. For any report, `-` is standard output."
    )
    junit: Path | None = output("--junit", "Write JUnit XML, for a CI system's test tab.")
    markdown: Path | None = output(
        "--markdown", "Write Markdown, for a job summary, a comment or an issue."
    )
    html: Path | None = output("--html", "Write a page that works offline.")


class ReadingPins(Request):
    heading = "Pin files"
    extra: Words = option(
        "--extra NAME", "Also take this extra from the pin file.", commas=True, setting="extras"
    )
    group: Words = option(
        "--group NAME", "Also take this group from the pin file.", commas=True, setting="groups"
    )


class Caching(Request):
    cache_limit: int | None = option(
        "--cache-limit SIZE",
        "Keep the cache of builds under this size, such as `12GB`.",
        "half of the space that it could have, or more on a small disk",
        values.SIZE,
    )


class Installing(Caching, ReadingPins, Reporting):
    heading = "Installing"
    needs_linux = True
    python: str | None = option(
        "--python PYTHON",
        A_PYTHON,
        "the matrix's, else `.python-version`, else the newest that fits",
        values.PYTHON,
    )
    source: str | None = option(
        "--source SOURCE",
        "Take torch from here: `pypi`, one of PyTorch's indexes such as `cpu`, `cu128` or"
        " `nightly-cpu`, `conda-forge`, an index URL, or a folder of wheels.",
        "`pypi`; for nightlies, `nightly-cpu`",
    )
    backend: tuple[Literal["gloo", "nccl"], ...] = option(
        "--backend BACKEND",
        "Run distributed repros with `gloo` or `nccl`.",
        "all that a repro has",
        values.BACKEND,
        commas=True,
    )
    with_: Words = option(
        "--with REQUIREMENT", "Also install this, such as `'numpy<2'`.", "", values.REQUIREMENT
    )
    project: Path | None = option(
        "--project PATH",
        "Install this folder or pin file for your own targets, with the build's torch.",
        "the build itself, if it is a pin file",
    )


class Attempting(Installing):
    heading = "Attempts"
    usual_rate: ClassVar[float | None] = None  # the default of --min-rate
    follows_one_case: ClassVar[bool] = False
    attempts: int | None = option(
        "--attempts N",
        "Run each target exactly N times on each build.",
        "until it fails, or its failure rate is ruled out",
        values.COUNT,
    )
    min_rate: float | None = option(
        "--min-rate RATE",
        "Rule out a failure as rare as this, where no rate is on record.",
        "0.1 for a known race and in `gate`, `reduce` and `triage`; 0.2 in `new`;"
        " `run` makes one attempt",
        values.RATE,
    )
    confidence: float = option(
        "--confidence LEVEL", "Be this sure of the answer.", "", values.CONFIDENCE, default=0.95
    )
    timeout: float | None = option(
        "--timeout SECONDS",
        "Call an attempt a hang after this long, not counting the import of torch.",
        "the repro's own, else 60 without progress",
        values.SECONDS,
    )
    budget: float | None = option(
        "--budget SECONDS", "Start no attempt after this.", "no limit", values.SECONDS
    )
    jobs: int | None = option(
        "--jobs -j N",
        "Run this many cases at once.",
        "one for each core, and half as many again for expected hangs",
        values.COUNT,
    )
    memory_limit: int | None = option(
        "--memory-limit SIZE",
        "End an attempt that uses more than this, such as `4GB`.",
        "half of the machine's memory",
        values.SIZE,
    )
    workaround: bool = option("--workaround", "Run each repro's workaround instead of its failure.")
    fresh: bool = option(
        "--fresh", "Start a new interpreter for every attempt, instead of forking one."
    )
    no_trace: bool = option("--no-trace", "Do without ptrace, which leaves some crashes unseen.")
    arguments: Words = option("", "What follows `--`, for the scripts.", "", values.WORDS)

    def check(self) -> None:
        if self.memory_limit == 0:
            raise InputError("--memory-limit must be above 0")
        if self.follows_one_case and len(set(self.backend)) > 1:
            raise InputError("this command follows one case; name one --backend")


class Selecting(Installing):
    torch: str | None = option(
        "--torch BUILD", f"Use this one build: {BUILD}.", "the builds of the matrix"
    )
    matrix: Path | None = option(
        "--matrix FILE", "Read the builds from this file.", "`./matrix.yaml`, else the bundled one"
    )
    profile: str | None = option(
        "--profile NAME", "Use this list of builds in the matrix.", "`default`"
    )

    @property
    def names_a_build(self) -> bool:
        return bool(self.torch) or "/" in (self.python or "")


class Sharding(Request):
    shard: tuple[int, int] | None = option(
        "--shard I/N", "Take only part I of N of the work.", "all of it", values.SHARD
    )


class InAreas(Request):
    area: Words = option("--area AREA", _AN_AREA, "all", commas=True)


class ReadingCode(Request):
    area: Words = option("--area AREA", _AN_AREA, "all", commas=True, setting="areas")
    code: Words = option(
        "--code PATH",
        "Read these Python files and notebooks, to see which failures they can meet.",
        setting="code",
    )


class NamingRepros(InAreas):
    targets: Words = option("TARGET", "A repro's id or path, a glob, or a folder.", "every repro")


class NamingTargets(Request):
    targets: Words = option(
        "TARGET",
        "A repro's id, a glob of ids, a script, a notebook or a folder of them.",
        "without `--command` and `--pytest`, the catalogue",
    )
    command: Words = option(
        "--command COMMAND", "Run this command line as a target.", "", values.WORDS
    )
    pytest: Words = option(
        "--pytest 'ARGS'", "Run the suite that these arguments give to pytest.", "", values.WORDS
    )


class Confining(Attempting, Selecting):
    """For a command that runs copies of one script of the user's, on one build."""

    without: ClassVar[Words] = ("matrix", "profile", "backend", "workaround")
    writable: tuple[Path, ...] = option(
        "--writable PATH",
        "Let copies of the script write here too. `/` turns all confinement off.",
        "only a scratch folder",
    )


class Recording(Request):
    evidence: Path | None = option(
        "--evidence FOLDER",
        "Keep the evidence in this folder.",
        "`evidence` beside the repros' folder; for an installed catalogue, `./evidence`",
    )


class Comparing(Attempting):
    """For a command that compares the build that you have with the one that you want."""

    to: str = option("--to BUILD", f"The candidate: {BUILD}.", default=REQUIRED)
    from_: str | None = option("--from BUILD", "The baseline.", "with `--from-ref`, as `--to`")
    from_ref: str | None = option(
        "--from-ref REF", "Read the baseline's pin file at this git revision."
    )
    from_python: str | None = option(
        "--from-python PYTHON", "The baseline's Python.", "`--python`", values.PYTHON
    )
    to_python: str | None = option(
        "--to-python PYTHON", "The candidate's Python.", "`--python`", values.PYTHON
    )
    from_source: str | None = option(
        "--from-source SOURCE", "The baseline's source.", "the pin file's index, else `--source`"
    )
    to_source: str | None = option(
        "--to-source SOURCE", "The candidate's source.", "the pin file's index, else `--source`"
    )
    from_with: Words = option(
        "--from-with REQUIREMENT", "Also install this for the baseline.", "", values.REQUIREMENT
    )
    to_with: Words = option(
        "--to-with REQUIREMENT", "Also install this for the candidate.", "", values.REQUIREMENT
    )


class ComparingResults(Request):
    """For a command that compares a job's numbers, time and memory on two builds."""

    heading = "Comparing results"
    out: Path | None = option(
        "--out -o FOLDER", "Put each difference's script here.", "beside the logs", values.FOLDER
    )
    timing_runs: int | None = option(
        "--timing-runs N",
        "Time each job N times on each build. 0 leaves time and memory out.",
        "3, and up to 10 while the answer is unsure",
        values.RUNS,
    )
    max_slowdown: float = option(
        "--max-slowdown FACTOR",
        "Block a job that takes over this many times as long.",
        reading=values.FACTOR,
        default=1.25,
    )
    max_memory_growth: float = option(
        "--max-memory-growth FACTOR",
        "Block a job whose peak memory is over this many times as large.",
        reading=values.FACTOR,
        default=1.25,
    )
    recording_limit: int | None = option(
        "--recording-limit SIZE", "Keep at most this much of a job's tensors.", "8GB", values.SIZE
    )
