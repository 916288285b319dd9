"""The builds on either side of the ends of a repro's affected range."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from torchrepro.core.versions import Range


def sides(
    affected: Sequence[Range], releases: Mapping[str, list[str]]
) -> Iterator[tuple[str, list[str]]]:
    """Give each release beside a boundary, with those of its Pythons that the range is about.

    `releases` has the Pythons that each release has wheels for.
    """
    ordered = sorted(releases, key=Version)
    for entry in affected:
        for end in filter(None, (entry.introduced, entry.fixed)):
            before = [torch for torch in ordered if Version(torch) < Version(end)]
            for torch in (*before[-1:], *ordered[len(before) :][:1]):
                if pythons := [python for python in releases[torch] if entry.covers_python(python)]:
                    yield torch, pythons
