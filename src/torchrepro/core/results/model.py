"""Attempts, builds and the result of a case, as a results file and the evidence hold them."""

import functools
from collections.abc import Iterator
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel, ConfigDict, Field

from torchrepro.core.formats.header import Header, Phase, Process
from torchrepro.core.results.frames import is_users
from torchrepro.core.results.refusals import Refusal
from torchrepro.core.versions import VersionText, minor, parse_version, python_order, release_of

Outcome = Literal["clean", "crash", "hang", "exception", "exit", "killed"]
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


def _is_heading(frame: PythonFrame) -> bool:
    """torch.compile puts all the work of a function on its first line, or where it resumes."""
    is_first = frame.source.startswith(("def ", "@")) and frame.function != "<module>"
    return is_first or frame.function.startswith(("torch_dynamo_resume_in", "<resume in"))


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
    under_rank: bool = Field(False, description="What failed is no rank, but a worker of that one")
    message: str = ""
    title: str = ""
    signature: str = ""
    place: list[str] = Field([], description="The user's lines that led there, innermost first")
    stage: Stage | None = Field(None, description="Of a test, unless it failed in its own body")
    subtest: str = Field("", description="A digest of the failed subtest's label")
    further: list["Attempt"] = Field([], description="The other failures of this run of a test")
    skipped_subtests: dict[str, str] = Field({}, description="The reason, by such a digest")
    matched: bool = Field(False, description="Whether this is the failure that was looked for")
    wrong_result: bool = Field(False, description="It is a repro's own check of torch's answer")
    torch_call: bool = Field(False, description="The exception is from calling a function of torch")
    unwatched: str | None = Field(None, description="Why a failure could have been missed")
    torch_files: list[str] = Field([], exclude=True, description="Where torch was imported from")
    torch_modules: list[str] = Field([], exclude=True, description="Its parts that loaded later")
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
        return next(self._users_frames(), None)

    @property
    def compiled_call(self) -> PythonFrame | None:
        """If that line only stands for a compiled function, the user's line that called it."""
        if not any("torch/_dynamo/" in one.file for stack in self.stacks for one in stack.python):
            return None
        call = next((one for one in self._users_frames() if not _is_heading(one)), None)
        return None if call is self.users_frame else call

    def _users_frames(self) -> Iterator[PythonFrame]:
        return (frame for stack in self.stacks for frame in stack.python if is_users(frame.file))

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
    fixed_on: str = Field("", description="The Pythons that the fix is for, unless it is for all")
    reports: list[str] = []

    @property
    def fix(self) -> str:
        """What follows "Fixed in"."""
        return f"{self.fixed} {self.fixed_on}".rstrip() if self.fixed else "no release on record"


class OutsideCause(BaseModel):
    """A cause that no repro names, such as a full disk."""

    cause: str
    because: str
    advice: str
    title: str = ""
    plain: bool = Field(True, description="False if it is only probable, or only a consequence")

    @property
    def label(self) -> str:
        return self.cause if self.plain else f"{self.cause} (not certain)"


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
    def order(self) -> tuple[Version, Version]:
        """By torch, then by Python. What is not a version comes first."""
        return parse_version(self.torch or "") or Version("0"), python_order(self.python_minor)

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
    ran_out: bool = Field(False, exclude=True, description="What stopped it was the budget")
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
    causes: list[OutsideCause] = Field([], description="Likewise")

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
    def case(self) -> tuple[Version, Version, str, str, bool]:
        build = Version(self.torch), python_order(self.python), self.platform
        return *build, self.backend or "", self.workaround

    @property
    def key(self) -> tuple[Version, Version, str, str, bool, bool]:
        return *self.case, self.warm


class Repro(Header):
    """A repro as `list` and `show` give it: its header, and what is known beside that."""

    model_config = ConfigDict(defer_build=True)

    id: str
    path: str
    name_to_run: str = Field("", description="How a command line names it")
    mechanism: str | None = Field(None, description="Its docstring")
    script: str | None = Field(None, description="Its code, below the docstring")
    evidence: list[Record] | None = None


class Shard(BaseModel):
    index: int
    count: int
    plan: str = Field(description="The same in all shards of one run")
