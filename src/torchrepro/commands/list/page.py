"""The evidence: for every repro, release and Python, the answer that `check` gives."""

from collections import Counter, defaultdict
from dataclasses import astuple, dataclass

from packaging.version import Version

from torchrepro.commands.list.catalogue import workaround_text
from torchrepro.commands.list.ranges import affected_words
from torchrepro.commands.list.releases import Release
from torchrepro.core.decisions.assessment import Assessment, assess
from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.fixes import fix_words
from torchrepro.core.formats.triggers import in_words
from torchrepro.core.privacy import shell
from torchrepro.core.results.model import Record, Repro
from torchrepro.core.text import printable
from torchrepro.core.versions import covered, python_order
from torchrepro.report.document import document


@dataclass(frozen=True)
class Described:
    id: str  # as the page spells it
    repro: Repro
    affects: str
    fixed_in: str
    needs: str
    workaround: str | None
    records: list[Record]  # the newest first
    command: str  # for the newest build that was seen to fail


def evidence_page(repros: list[Repro], known: list[Release] | None) -> str:
    records = [record for repro in repros for record in repro.evidence or ()]
    releases = (known or _releases_on_record(records))[::-1]
    machines = Counter(record.platform.partition("-")[2] for record in records)
    machine = max(machines, key=machines.__getitem__, default="x86_64")
    versions = [release.torch for release in releases]
    # Few answers differ, so each cell is the number of one.
    numbers: dict[Assessment, int] = {}
    rows = {
        printable(repro.id): {
            "answers": [
                [numbers.setdefault(answer, len(numbers)) for answer in answers]
                for answers in _answers(repro, releases, machine)
            ],
            "run": _run(repro),
            "patches": _patches(repro),
            "workaround": printable(repro.workaround or ""),
        }
        for repro in repros
    }
    values = {
        "entries": [_entry(repro, versions) for repro in repros],
        "releases": releases,
        "pythons": sorted({p for one in releases for p in one.pythons}, key=python_order)[::-1],
        "machine": machine,
        "attempts": sum(record.attempts for record in records),
        "table": {
            "releases": [release.model_dump() for release in releases],
            "answers": [astuple(answer) for answer in numbers],
            "repros": rows,
        },
    }
    return document(f"{__package__}/evidence", **values)


def _answers(repro: Repro, releases: list[Release], machine: str) -> list[list[Assessment]]:
    evidence = Evidence(records=repro.evidence or [])
    return [
        [assess(repro, evidence, Version(one.torch), python, machine) for python in one.pythons]
        for one in releases
    ]


def _releases_on_record(records: list[Record]) -> list[Release]:
    """For results that do not list the releases."""
    pythons = defaultdict(list)
    for record in sorted(records, key=lambda record: record.key):
        pythons[str(record.release)].append(record.python)
    return [
        Release(torch=torch, pythons=list(dict.fromkeys(found)), assumed=found[-1])
        for torch, found in pythons.items()
    ]


def _failing(repro: Repro) -> list[Record]:
    found = (record for record in repro.evidence or () if record.failures and not record.workaround)
    return sorted(found, key=lambda record: record.key)


def _run(repro: Repro, *flags: str) -> str:
    """Start a command that runs it, on the backends where it was seen to fail."""
    backends = sorted({record.backend for record in _failing(repro) if record.backend})
    backend = ["--backend", ",".join(backends)] if backends else []
    return shell.join(["torchrepro", "run", repro.name_to_run or repro.id, *backend, *flags], {})


def _patches(repro: Repro) -> dict[str, str]:
    """The Pythons to name in full, since the newest patch of them does not have the failure."""
    return {
        record.python: record.python_patch
        for record in _failing(repro)
        if record.python_patch
        and not covered(repro.affected, record.torch, f"{record.python.removesuffix('t')}.99")
    }


def _entry(repro: Repro, versions: list[str]) -> Described:
    flags = []
    for newest in _failing(repro)[-1:]:
        python = _patches(repro).get(newest.python, newest.python)
        flags = ["--torch", Version(newest.torch).public, "--python", python]
    return Described(
        printable(repro.id),
        repro,
        affects=affected_words(repro, versions),
        fixed_in="" if repro.unconfirmed else fix_words(repro.affected),
        needs=in_words(repro.triggers),
        workaround=repro.workaround if repro.evidence is None else workaround_text(repro),
        records=sorted(repro.evidence or (), key=lambda record: record.key, reverse=True),
        command=_run(repro, *flags),
    )
