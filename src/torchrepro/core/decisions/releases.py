"""The torch releases that are known to exist, so that `check` does not answer for others."""

from collections.abc import Mapping

from packaging.version import Version

from torchrepro.core.versions import minor, release_of


def why_no_such_build(
    releases: Mapping[str, list[str]], torch: Version, python: str | None
) -> str | None:
    """`releases` gives the Pythons that each has wheels for. Nightlies are not listed there."""
    release = release_of(torch)
    pythons = next((p for version, p in releases.items() if Version(version) == release), None)
    if torch.is_prerelease or (pythons and (python is None or minor(python) in pythons)):
        return None
    if pythons:
        return f"no such build is on record: torch {release} is for Python {', '.join(pythons)}"
    line = [version for version in releases if Version(version).release[:2] == release.release[:2]]
    return f"no such build is on record: there is torch {', '.join(line)}" if line else None
