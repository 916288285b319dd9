"""From two builds' git revisions to a link that lists the commits between them."""

import os
import re
from dataclasses import dataclass

from torchrepro.core.errors import TorchreproError

_REPOSITORY = "pytorch/pytorch"
_GITHUB, _GITHUB_API = "https://github.com", "https://api.github.com"
_COMMIT = re.compile(r"[0-9a-f]{7,40}")


@dataclass(frozen=True)
class Comparison:
    """Two commits, GitHub's page of what lies between them, and what to know about it."""

    older: str | None
    newer: str | None
    url: str | None = None
    note: str | None = None


def compare(older: str | None, newer: str | None, *, nightly: bool) -> Comparison:
    if not (older and newer and _COMMIT.fullmatch(older) and _COMMIT.fullmatch(newer)):
        doubt = "A build does not name its commit, so there is no compare link."
        return Comparison(older, newer, note=doubt)
    note = None
    if nightly:
        try:
            older, newer = _source_commit(older), _source_commit(newer)
        except TorchreproError as why:
            note = f"{why}, so these are nightly commits, not those of main."
    if older == newer:
        doubt = "Both builds have the same source: suspect the build or a dependency."
        return Comparison(older, newer, note=doubt)
    return Comparison(older, newer, f"{_GITHUB}/{_REPOSITORY}/compare/{older}...{newer}", note)


def _source_commit(nightly: str) -> str:
    """A nightly is built from a commit of its own, whose subject names the one on main."""
    import httpx2

    api = os.environ.get("TORCHREPRO_GITHUB_API") or _GITHUB_API
    token = _token_for(api)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        url = f"{api.rstrip('/')}/repos/{_REPOSITORY}/commits/{nightly}"
        response = httpx2.get(url, headers=headers, timeout=10)
        status = response.status_code
        if status == 429 or (status == 403 and "rate limit" in response.text.lower()):
            cure = "" if token else " (a GITHUB_TOKEN raises it)"
            raise TorchreproError(f"GitHub's rate limit was reached{cure}")
        if status == 401 and token:
            raise TorchreproError("GitHub refused the GITHUB_TOKEN")
        message = str(response.raise_for_status().json()["commit"]["message"])
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        raise TorchreproError("GitHub could not map the nightlies to their source") from None
    named = re.match(rf"\d{{4}}-\d\d-\d\d nightly release \(({_COMMIT.pattern})\)", message)
    return named[1] if named else nightly  # at times the build names the source commit itself


def _token_for(api: str) -> str:
    """A token is for one server: a mirror gets none, and GitHub none of an Enterprise Server's."""
    issuer = os.environ.get("GITHUB_SERVER_URL") or _GITHUB
    is_theirs = (api.rstrip("/"), issuer.rstrip("/")) == (_GITHUB_API, _GITHUB)
    return os.environ.get("GITHUB_TOKEN", "").strip() if is_theirs else ""
