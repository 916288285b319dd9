"""The results file. Every report is rendered from this model alone."""

import functools
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel, ConfigDict, Field

from torchrepro.core.decisions import verdict
from torchrepro.core.formats.header import Header, Phase, Process
from torchrepro.core.results.frames import is_users
from torchrepro.core.results.refusals import Refusal
from torchrepro.core.versions import VersionText, minor, python_order, release_of

FORMAT = 1

Outcome = Literal["clean", "crash", "hang", "exception", "exit", "killed"]
Command = Literal[
    "run",
    "plan",
    "list",
    "show",
    "new",
    "gate",
    "check",
    "rank",
    "bisect",
    "match",
    "reduce",
    "triage",
    "explore",
    "record",
    "sweep",
    "cache",
]
Stage = Literal["collection", "setup", "teardown", "xpass"]
Places = dict[str, list[str]]  # each a file and a line, as in src/train.py:12
Status = Literal["reproduced", "other-failure", "clean", "skipped", "error"]
Verdict = Literal["ok", "known", "unexpected", "not-reproduced", "skipped", "inconclusive"]
SkipKind = Literal["gpu", "api", "wheel", "other"]
Category = Literal[
    "new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable", "clean"
]


class PythonFrame(BaseModel):
    function: str
    file: str
    line: int
    source: str = ""


class NativeFrame(BaseModel):
    function: str
    library: str


class Stack(BaseModel):
    """One stack, innermost frame first, and the threads that share it."""

    threads: list[str] = []
    holds_gil: bool = False
    python: list[PythonFrame] = []
    native: list[NativeFrame] = []


class Attempt(BaseModel):
    """What one run did. Only the first attempt of each kind keeps stacks, output and a log."""

    outcome: Outcome
    signal: str | None = None
    process: Process | None = None
    phase: Phase | None = None
    seconds: float = 0
    exit_status: int | None = None
    command: str | None = Field(None, description="The command line of the child that failed")
    rank: int | None = None
    message: str = ""
    title: str = ""
    signature: str = ""
    place: list[str] = Field([], description="The user's lines that led there, innermost first")
    stage: Stage | None = Field(None, description="Of a test, unless it failed in its own body")
    subtest: str = Field("", description="A digest of the failed subtest's label")
    further: list["Attempt"] = Field([], description="The other failures of this run of a test")
    skipped_subtests: dict[str, str] = Field({}, description="The reason, by such a digest")
    matched: bool = Field(False, description="Whether this is the failure that was looked for")
    torch_call: bool = Field(False, description="The exception is from calling a function of torch")
    unwatched: str | None = Field(None, description="Why a failure could have been missed")
    torch_files: list[str] = Field([], exclude=True, description="Where torch was imported from")
    refused: list[Refusal] = Field([], description="What it tried that confinement does not allow")
    changed: dict[str, str] = Field({}, exclude=True, description="How it changed each file")
    mode: Literal["trace", "hook"] = "trace"
    warm: bool = False
    stacks: list[Stack] = Field([], description="The stack that is blamed comes first")
    consequences: list[str] = []
    notes: list[str] = []
    output: str = Field("", description="The end of the log")
    log: str | None = None

    @property
    def users_frame(self) -> PythonFrame | None:
        """The innermost line of the user's own code."""
        frames = (frame for stack in self.stacks for frame in stack.python)
        return next((frame for frame in frames if is_users(frame.file)), None)

    @property
    def failed(self) -> bool:
        return self.outcome != "clean"

    @property
    def way(self) -> tuple[object, ...]:
        """Equal for repeats of one failure. The signature alone outlasts edits of the code."""
        return self.signature, self.stage, self.subtest, *self.place

    @property
    def all_failures(self) -> list["Attempt"]:
        return [self, *self.further] if self.failed else []


class Trace(BaseModel):
    """A failure without what differs from run to run and from program to program."""

    outcome: Outcome | None = None
    signal: str | None = None
    phase: Phase | None = None
    holds_gil: bool = False
    native: list[str] = []  # innermost first, like the next
    python: list[str] = []  # those inside packages, down to the user's own code
    elsewhere: bool = False  # those are of another thread than the one that failed
    calls: list[str] = []  # what the user's innermost line calls
    messages: list[str] = []
    torch: list[str] = []  # in evidence, the releases that gave just this


class Resemblance(BaseModel):
    """A known failure that looks like the user's. It is no diagnosis."""

    repro: str
    strength: Literal["strong", "weak"]
    because: str
    title: str = ""
    workaround: str | None = None
    fixed: str | None = Field(None, description="The release that fixed it, if one has")
    reports: list[str] = []


class Build(BaseModel):
    """What the environment reported; what was asked for only where nothing was installed."""

    python: str
    torch: str | None = None
    git_version: str | None = None
    source: str | None = None
    platform: str | None = None
    cpu: str | None = Field(None, description="The CPU's features that kernels are chosen by")
    wheel: str | None = Field(None, description="The file name of torch's wheel")
    digest: str | None = Field(None, description="SHA-256 of the file hashes in torch's RECORD")

    @property
    def python_minor(self) -> str:
        return minor(self.python) if self.python[:1].isdigit() else self.python

    @property
    def label(self) -> str:
        return f"{self.torch or 'no torch'} / py{self.python_minor}"


class Result(BaseModel):
    """One target on one build."""

    repro: str
    backend: str | None = None
    build: Build
    status: Status
    verdict: Verdict
    attempts: list[Attempt] = []
    fresh_retries: list[Attempt] = Field([], description="Fresh runs that check a warm surprise")
    expected: bool | None = Field(False, description="Null where the header cannot say")
    summary: str = ""
    stopped: str | None = Field(None, description="Why the attempts ended before they were enough")
    skip_kind: SkipKind | None = None
    workaround: bool = False
    unconfirmed: bool = False
    altered: bool = Field(False, description="Run with extra arguments or packages: not evidence")
    title: str = ""
    area: str | None = None
    reports: list[str] = []
    script: str | None = Field(None, description="The path of a repro outside the catalogue")
    code: str | None = Field(None, description="A hash of the code of the repro that ran")
    side: Literal["baseline", "candidate"] | None = None
    rerun: str = ""
    suite: str | None = Field(None, description="The pytest arguments that this test came from")
    after: list[str] = Field([], description="The earlier tests that it needs in order to fail")
    resembles: list[Resemblance] = Field([], description="For a failure of the user's own target")

    @property
    def name(self) -> str:
        return f"{self.repro}[{self.backend}]" if self.backend else self.repro

    @property
    def matches(self) -> int:
        return sum(attempt.matched for attempt in self.attempts)

    @property
    def failures(self) -> int:
        return sum(attempt.failed for attempt in self.attempts)

    def count_of(self, failure: Attempt) -> int:
        """How many attempts failed in just this way."""
        return self.count_of_any([failure])

    def count_of_any(self, failures: list[Attempt]) -> int:
        ways = {(failure.matched, failure.way) for failure in failures}
        return sum(
            any((one.matched, one.way) in ways for one in attempt.all_failures)
            for attempt in self.attempts
        )

    @property
    def distinct_failures(self) -> list[Attempt]:
        """The first failure of each way, those that did not match first."""
        first: dict[object, Attempt] = {}
        for attempt in self.attempts:
            for failure in attempt.all_failures:
                first.setdefault((failure.matched, failure.way), failure)
        return sorted(first.values(), key=lambda attempt: attempt.matched)


class _Part(BaseModel):
    """A part of one command's answer. Its validator is built on first use, to start sooner."""

    model_config = ConfigDict(defer_build=True)


class PlannedCell(_Part):
    python: str
    torch: str | None
    backend: str | None
    source: str | None = None
    download_bytes: int | None = None
    cached: bool = False
    skipped: str | None = None
    error: str | None = None


class CodeRead(_Part):
    """How much of the user's code was read."""

    files: int
    unread: dict[str, str] = Field({}, description="Each file that does not parse, and why")
    frameworks: list[str] = Field([], description="Packages whose calls of torch were not read")


class GateFinding(_Part):
    """Why a case was sorted as it was, and what to do about it."""

    case: str
    category: Category
    explanation: str
    happens: str = ""
    confidence: float | None = None
    reports: list[str] = []
    workaround: str | None = None
    workaround_works: bool | None = Field(None, description="Null if it was not run")
    nearest_clean: str | None = None
    rerun: str = ""
    bisect: str = ""
    waiver: str = Field("", description="The waiver to paste, or the reason of the one in force")
    unwaived: Category | None = Field(None, description="Set if a waiver can accept it")
    ids: list[str] = Field([], description="What a waiver may call it")
    not_tried: str | None = Field(None, description="Why it did not start, as a waiver gives it")
    suite: str | None = None
    after: list[str] = []
    resembles: list[Resemblance] = []
    ways: list[str] = Field([], description="With their counts, if it fails in several")
    last_lines: str = Field("", description="Of the failure's output")
    log: str | None = None
    relevant: list[str] | None = Field(None, description="Where the user's code could meet it")


class Gate(_Part):
    passed: bool
    new: list[str] = []
    fixed: list[str] = []
    persisting: list[str] = []
    inconclusive: list[str] = []
    waived: list[str] = []
    skipped: list[str] = []
    not_comparable: list[str] = []
    baseline: Build | None = None
    candidate: Build | None = None
    unchanged: bool = False
    findings: list[GateFinding] = []
    missing_api: Places = Field({}, description="What the code uses, and the candidate lacks")


class CheckFinding(_Part):
    repro: str
    state: Literal["affected", "unaffected", "unknown"]
    basis: Literal["measured", "inferred", "unknown"]
    explanation: str
    title: str = ""
    reports: list[str] = []
    workaround: str | None = None
    waiver: str | None = None
    relevant: list[str] | None = Field(None, description="Where the user's code could meet it")


class Check(_Part):
    affected: list[str]
    unaffected: list[str]
    unknown: list[str]
    waived: list[str] = Field([], description="Those of `affected` that a waiver covers")
    build: Build
    findings: list[CheckFinding] = []
    relevant: Places | None = Field(None, description="Those of `affected` that the code can meet")
    missing_api: Places | None = Field(None, description="What the code uses, and this torch lacks")
    guarded_api: Places = Field({}, description="Likewise, but only used after a test for it")


class Ranked(_Part):
    torch: str
    python: str
    relevant: Places = {}
    missing_api: Places = {}
    affected: list[str]
    unknown: list[str]
    reason: str = Field("", description="What counts against it")


class Rank(_Part):
    releases: list[Ranked] = Field(description="Best first")


class BisectStep(_Part):
    """One build that was tried; steps stand in version order."""

    torch: str
    order: int = Field(description="1 for the first build tried")
    failures: int = 0
    attempts: int = 0
    untested: str | None = None
    git_version: str | None = None


class Bisect(_Part):
    good: str | None
    bad: str | None
    untested: list[str] = []
    confidence: float = 0
    installed: int = 0
    conclusive: bool = False
    finds: Literal["regression", "fix"] = "regression"
    target: str = ""
    python: str = ""
    signature: str = ""
    happens: str = ""
    steps: list[BisectStep] = []
    good_revision: str | None = None
    bad_revision: str | None = None
    compare_url: str | None = None
    notes: list[str] = []
    script: str | None = Field(None, description="The text of the script")


class Match(_Part):
    candidates: list[Resemblance] = Field(description="The likeliest first")
    seen: str = Field("", description="What was found in the log")


class Reduce(_Part):
    lines_before: int
    lines_after: int
    candidates: int = Field(description="How many smaller scripts were tried")
    confirmed: bool = Field(description="The result fails alike in fresh interpreters")
    path: str = ""
    happens: str = ""
    finished: bool = Field(True, description="False if it was stopped, or the budget ended")
    script: str = ""


class Triage(_Part):
    known: str | None = Field(description="The repro that it strongly resembles")
    good: str | None
    bad: str | None
    happens: str = ""
    resembles: list[Resemblance] = []
    searches: list[Bisect] = Field([], description="Forwards for a fix, and back for its start")
    affected: str = Field("", description="For a known failure, the releases on record")
    environment: str = Field("", description="What torch's collect_env printed")
    files: list[str] = []


class Explore(_Part):
    smallest: dict[str, int]
    examples: int = 0


@functools.cache
def _release(torch: str) -> Version:
    return release_of(Version(torch))


class Record(BaseModel):
    """What a repro did on one build, over all the runs that were recorded."""

    torch: VersionText
    python: str
    platform: str
    backend: str | None = None
    workaround: bool = False
    warm: bool = False
    failures: int = 0
    attempts: int = 0
    other_failures: int = 0
    missing_api: bool = False
    runs: list[str] = []  # the results files folded in, so that none counts twice
    # What exactly was measured. Older records do not say.
    code: str | None = None
    python_patch: str | None = None
    wheel: str | None = None
    digest: str | None = None
    source: str | None = None
    cpu: str | None = None

    @property
    def provenance(self) -> tuple[str | None, ...]:
        return self.code, self.python_patch, self.wheel, self.digest, self.source, self.cpu

    @property
    def exact_python(self) -> str:
        return self.python_patch or self.python

    @property
    def release(self) -> Version:
        return _release(self.torch)

    @property
    def is_clean(self) -> bool:
        return self.attempts > 0 and not self.failures and not self.other_failures

    @property
    def key(self) -> tuple[Version, Version, str, str, bool, bool]:
        build = Version(self.torch), python_order(self.python), self.platform
        return *build, self.backend or "", self.workaround, self.warm


class Repro(Header):
    """A repro as `list` and `show` give it: its header, and what is known beside that."""

    model_config = ConfigDict(defer_build=True)

    id: str
    path: str
    name_to_run: str = Field("", description="How a command line names it")
    mechanism: str | None = Field(None, description="Its docstring")
    script: str | None = Field(None, description="Its code, below the docstring")
    evidence: list[Record] | None = None


class Release(_Part):
    torch: VersionText
    pythons: list[str] = Field(description="Those that it has wheels for")
    assumed: str = Field(description="The one that `check` takes if none is named")


class Fleet(_Part):
    """What it takes to run a plan on several machines."""

    shards: int
    matrix: str | None = Field(None, description="A matrix file with every version pinned")


class Created(_Part):
    path: str
    expects: str | None = Field(None, description="The failure that its header describes")
    build_flags: list[str] = Field([], description="The flags that chose the build")


class Recorded(_Part):
    added: int
    files: list[str]
    contradictions: dict[str, list[str]] = Field({}, description="By repro: what to update")


class CachedBuild(_Part):
    torch: str
    python: str
    source: str
    bytes: int
    last_used: str
    in_use: bool
    path: str


class CacheState(_Part):
    builds: list[CachedBuild]
    bytes: int
    limit: int
    folder: str = ""
    freed: int | None = None


class Shard(_Part):
    index: int
    count: int
    plan: str = Field(description="The same in all shards of one run")


class Results(BaseModel):
    """What a command found. Beside `results`, only the part that is that command's is set."""

    format: Literal[1] = 1
    command: Command | None = Field(None, description="Absent from older files")
    id: str = ""
    complete: bool = True
    strict: bool = False
    results: list[Result] = []
    errors: list[str] = Field([], description="Reasons for exit 2 that belong to no one case")
    notes: list[str] = Field([], description="What the verdict does not cover")
    shard: Shard | None = None
    cells: list[PlannedCell] | None = None
    gate: Gate | None = None
    check: Check | None = None
    rank: Rank | None = None
    code: CodeRead | None = None
    bisect: Bisect | None = None
    match: Match | None = None
    reduce: Reduce | None = None
    triage: Triage | None = None
    explore: Explore | None = None
    fleet: Fleet | None = None
    repros: list[Repro] | None = None
    releases: list[Release] | None = Field(None, description="Beside the evidence; oldest first")
    created: Created | None = None
    recorded: Recorded | None = None
    cache: CacheState | None = None

    @property
    def exit_status(self) -> int:
        """0 if nothing is wrong, 1 for a finding, and 2 if it could not tell."""
        return verdict.exit_status(self)

    @property
    def made_by(self) -> Command:
        """The command. Older results do not name it, and are told by their parts."""
        parts: dict[Command, object] = {
            "gate": self.gate,
            "check": self.check,
            "bisect": self.bisect,
            "explore": self.explore,
            "plan": self.cells,
            "list": self.repros,
            "cache": self.cache,
        }
        told = (command for command, part in parts.items() if part is not None)
        return self.command or next(told, "run")
