"""What the evidence says of a build that is not run: measured, inferred or unknown."""

from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.formats.header import Header
from torchrepro.core.results.model import Record
from torchrepro.core.versions import covered, is_conda, minor, parse_version, release_of


@dataclass(frozen=True)
class Assessment:
    state: Literal["affected", "unaffected", "unknown"]
    basis: Literal["measured", "inferred", "unknown"]
    explanation: str
    is_untried: bool = False  # the repro cannot run on this build, so nobody can know


def _unknown(explanation: str) -> Assessment:
    return Assessment("unknown", "unknown", explanation)


def assess(
    header: Header,
    evidence: Evidence,
    torch: Version,
    python: str,
    machine: str | None = None,
    source: str | None = None,
) -> Assessment:
    """`machine` is an architecture such as x86_64. Without it, any on record counts as this one."""
    records = [r for r in evidence.plain() if r.failures or r.is_clean or r.missing_api]
    if header.unconfirmed or not any(record.failures for record in records):
        return _unknown("never yet seen failing")
    release = release_of(torch)
    if _cannot_run(records, release, python):
        why = f"its script cannot run on torch {minor(str(release))} with Python {minor(python)}"
        return Assessment("unknown", "unknown", why, is_untried=True)
    # A record from a Python on which the header expects otherwise says nothing about this one.
    is_bound = any(entry.python or entry.free_threaded for entry in header.affected)
    alike = [record for record in records if not is_bound or _is_alike(header, record, python)]
    public = Version(torch.public)
    here = [
        r
        for r in alike
        if r.python == minor(python) and parse_version(r.torch.partition("+")[0]) == public
    ]
    alike_here = (record for record in here if _channel(record.source) == _channel(source))
    if exact := [record for record in alike_here if _is_of_build(record, torch, machine)]:
        return _measured(header, exact, torch, python)
    if here:
        there = _measured(header, here, torch, python)
        where = ", ".join(sorted({_describe(record, source) for record in here}))
        return Assessment(there.state, "inferred", f"{there.explanation}, measured with {where}")
    if reason := header.why_masked(str(torch), python):
        return Assessment("unknown", "unknown", reason, is_untried=True)
    if release > max(record.release for record in records):
        return _unknown("newer than all evidence")
    claimed = covered(header.affected, str(torch), python)
    if claimed is None:
        return _unknown("a nightly near where it changed")
    if is_bound and not any(entry.covers_python(python) for entry in header.affected):
        return Assessment("unaffected", "inferred", f"it does not fail on Python {python}")
    same = [] if torch.is_prerelease else [r for r in alike if r.release == release]
    below = max((r.release for r in alike if r.release < release), default=None)
    above = min((r.release for r in alike if r.release >= release), default=None)
    if not same and (below is None or above is None):
        return _unknown("older than all evidence" if below is None else "newer than all evidence")
    nearest = [release] if same else [below, above]
    tried = [record.release for record in records if record.attempts]
    lacking = all(r.missing_api for r in alike if r.release in nearest)
    if lacking and not min(tried) <= release <= max(tried):
        return Assessment("unaffected", "inferred", "the builds around it lack the API")
    if lacking:  # older and newer releases have it, so it may have been the Python that lacked it
        return _unknown("it could not be tried on the builds on record around it")
    states = {any(r.failures for r in alike if r.release == version) for version in nearest}
    if states != {claimed}:
        return _unknown("the builds on record around it disagree")
    state: Literal["affected", "unaffected"] = "affected" if claimed else "unaffected"
    seen = "fails" if claimed else "does not fail"
    where = "this release with another Python" if same else f"{below} and {above}"
    return Assessment(state, "inferred", f"it {seen} on {where}")


def _cannot_run(records: list[Record], release: Version, python: str) -> bool:
    """As where torch.compile refuses a Python. That is no build from before or after the API."""
    line = release.release[:2]
    tried = [record.release.release[:2] for record in records if record.attempts]
    here = [r for r in records if r.release.release[:2] == line and r.python == minor(python)]
    nearest = [r for r in here if r.release == release] or here
    return (
        bool(nearest) and all(r.missing_api for r in nearest) and min(tried) <= line <= max(tried)
    )


def _is_alike(header: Header, record: Record, python: str) -> bool:
    here, there = (covered(header.affected, record.torch, p) for p in (python, record.exact_python))
    return here == there


def _channel(source: str | None) -> str | None:
    """A channel compiles its own torch, against other libraries than a wheel has."""
    return source if is_conda(source) else None


def _describe(record: Record, source: str | None) -> str:
    build = f"{record.torch} on {record.platform}"
    if is_conda(record.source):
        return f"{record.source}'s {build}"
    return f"the wheel of {build}" if is_conda(source) else build


def _is_of_build(record: Record, torch: Version, machine: str | None) -> bool:
    """A version without a tag means the default index's wheel, which calls itself +cuNNN."""
    flavour, architecture = Version(record.torch).local, record.platform.partition("-")[2]
    is_default = flavour is None or flavour.startswith("cu")
    is_flavour = flavour == torch.local if torch.local else is_default
    return is_flavour and (not (machine and architecture) or architecture == machine)


def _measured(header: Header, here: list[Record], torch: Version, python: str) -> Assessment:
    failures, attempts = sum(r.failures for r in here), sum(r.attempts for r in here)
    if failures:
        return Assessment("affected", "measured", f"failed {failures} of {attempts}")
    if not attempts:
        return Assessment("unaffected", "measured", "this build lacks the API")
    if covered(header.affected, str(torch), python):
        return Assessment("affected", "inferred", f"in its range, though 0 of {attempts} failed")
    return Assessment("unaffected", "measured", f"failed 0 of {attempts}")
