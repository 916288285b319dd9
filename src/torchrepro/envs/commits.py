"""From two builds' git revisions to a link that lists the commits between them."""

import os
import re
from dataclasses import dataclass

_REPOSITORY = "pytorch/pytorch"


@dataclass(frozen=True)
class Comparison:
    older: str | None
    newer: str | None
    url: str | None = None
    note: str | None = None


def compare(older: str | None, newer: str | None, *, nightly: bool) -> Comparison:
    if not (
        older and newer and all(re.fullmatch(r"[0-9a-f]{7,40}", sha) for sha in (older, newer))
    ):
        return Comparison(
            older, newer, note="A build does not name its commit, so there is no compare link."
        )
    note = None
    if nightly:
        first = _source_commit(older)
        second = first and _source_commit(newer)
        if first and second:
            older, newer = first, second
        else:
            note = (
                "GitHub could not map the nightlies to their source, so these are nightly commits."
            )
    if older == newer:
        return Comparison(
            older,
            newer,
            note="Both builds have the same source: suspect the build or a dependency.",
        )
    return Comparison(
        older, newer, f"https://github.com/{_REPOSITORY}/compare/{older}...{newer}", note
    )


def _source_commit(nightly: str) -> str | None:
    """A nightly is built from a commit of its own, whose subject names the one on main."""
    import httpx2

    api = os.environ.get("TORCHREPRO_GITHUB_API") or "https://api.github.com"
    try:
        response = httpx2.get(f"{api}/repos/{_REPOSITORY}/commits/{nightly}", timeout=10)
        message = str(response.raise_for_status().json()["commit"]["message"])
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return None
    named = re.match(r"\d{4}-\d\d-\d\d nightly release \(([0-9a-f]{7,40})\)", message)
    return named[1] if named else nightly  # at times the build names the source commit itself
