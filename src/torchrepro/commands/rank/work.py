"""`rank`: which release to move to, from the evidence and the table of names."""

from collections import Counter

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchrepro.builds.interpreters import pinned_python, version_of
from torchrepro.catalogue.code import name_table, read_code
from torchrepro.catalogue.targets import find_targets, in_areas
from torchrepro.commands.check.work import add_places, finding_on, known_releases
from torchrepro.commands.context import Context
from torchrepro.commands.rank.answer import Failure, Rank, RankAnswer
from torchrepro.commands.rank.request import RankRequest
from torchrepro.commands.rank.standing import Standing
from torchrepro.commands.relevance import chance_of, describe_code
from torchrepro.core.errors import InputError
from torchrepro.core.fixes import fix_words
from torchrepro.core.formats.header import Header
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Build
from torchrepro.core.versions import minor, python_order, specifier_text

_BEST_MEASURED = ("3.12",)


def carry_out(request: RankRequest, context: Context) -> RankAnswer:
    project = context.project
    repros = find_targets((), own=project.targets)
    targets = in_areas(repros, request.area or context.setting("area"))
    builds, notes = _builds(request, context.progress)
    usage = read_code(request.code, project)
    standings = []
    for build in builds:
        torch = Version(build.torch or "")
        findings = [finding_on(t, build, project.settings.waivers, None) for t in targets]
        if usage:
            add_places(findings, targets, usage, build.python)
        missing = usage.missing(name_table(), torch)[0] if usage else {}
        names_unknown = usage is not None and not name_table().covers(torch)
        standings.append(Standing(build, findings, missing, names_unknown))
    standings.sort(key=lambda standing: Version(standing.build.torch or ""), reverse=True)
    standings.sort(key=lambda standing: standing.drawbacks)
    releases = [
        one.ranked(above) for above, one in zip([None, *standings], standings, strict=False)
    ]
    named = {id for release in releases for id in (*release.affected, *release.unknown)}
    failures = {t.id: _failure(t.header) for t in targets if t.header and t.id in named}
    answer = Rank(releases=releases, failures=failures)
    results = RankAnswer(rank=answer, notes=notes)
    if usage:
        describe_code(results, usage, None, results.errors)
    return results


def _failure(header: Header) -> Failure:
    return Failure(
        title=header.title,
        chance=chance_of(header),
        only_if=header.only_if,
        workaround=header.workaround,
        fixed_in=fix_words(header.affected),
        reports=header.reports,
    )


def _builds(request: RankRequest, progress: Progress) -> tuple[list[Build], list[str]]:
    """Give the builds to rank, and a note on those that are left out."""
    try:
        wanted = SpecifierSet(specifier_text(request.specifier.strip().removeprefix("torch")))
    except ValueError as error:
        raise InputError(str(error)) from None
    known = known_releases()
    releases = {torch: pythons for torch, pythons in known.items() if wanted.contains(torch)}
    if not releases:
        first, *_, last = known
        raise InputError(f"no release on record fits {wanted}; there are {first} to {last}")
    named = None if request.python in (None, "auto", "all") else request.python
    python = version_of(named) if named else pinned_python()
    if python is None:
        return _on_likely_pythons(releases, progress), []
    fitting = [torch for torch, pythons in releases.items() if minor(python) in pythons]
    if not fitting:
        raise InputError(f"no release that fits {wanted} has a wheel for Python {python}")
    others = ", ".join(torch for torch in releases if torch not in fitting)
    notes = [f"Left out, with no wheel for Python {python}: {others}."] if others else []
    return [Build(python=python, torch=torch) for torch in fitting], notes


def _on_likely_pythons(releases: dict[str, list[str]], progress: Progress) -> list[Build]:
    """Compare on the Python that most of them have, as far as they do."""
    counts = Counter(python for pythons in releases.values() for python in pythons)
    liked = sorted(counts, key=lambda p: (counts[p], p in _BEST_MEASURED, python_order(p)))[::-1]
    liked = [python for python in liked if not python.endswith("t")]
    progress.say(f"Assuming Python {liked[0]}; --python chooses another.")
    return [
        Build(python=next(python for python in liked if python in pythons), torch=torch)
        for torch, pythons in releases.items()
    ]
