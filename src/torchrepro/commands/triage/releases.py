"""Looks for the release that fixed a script's failure, and for the one that brought it."""

import dataclasses

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchrepro.builds.history import History, find_history
from torchrepro.builds.interpreters import version_of
from torchrepro.builds.resolver import Resolver
from torchrepro.commands.bisect.driver import Bisection
from torchrepro.commands.context import Context
from torchrepro.commands.triage.answer import Triage
from torchrepro.core.errors import TorchreproError
from torchrepro.core.text import counted
from torchrepro.core.versions import minor
from torchrepro.engine.cases import Case


class Releases:
    def __init__(self, context: Context, resolver: Resolver, case: Case) -> None:
        self._context = context
        self._case = case
        self._problem = "No other release was tried. For that, name a version with --torch."
        self._histories: list[History] = []
        spec = case.cell.spec
        if spec is None or spec.wheel is None:
            return
        version, python = str(spec.wheel.version), minor(version_of(spec.python))
        try:
            is_nightly = spec.wheel.version.is_devrelease
            newest = (
                "nightly"
                if is_nightly
                else resolver.newest_matching(SpecifierSet(), spec.source, python)
            )
            for good in [None] if newest == spec.wheel.version.public else [newest, None]:
                self._histories.append(
                    find_history(resolver, good, version, python, spec.source.name)
                )
        except TorchreproError as error:
            self._problem = f"No other release was tried: {error}"

    def forecast(self) -> str:
        """Say how many builds a search may install."""
        own = self._case.spec and not self._context.provider.is_cached(self._case.spec)
        others = [sum(spec is not None for spec in one.specs) - 1 for one in self._histories]
        if not any(others):
            return f"This installs {counted(int(bool(own)), 'build')}."
        usual = sum(min(count, count.bit_length() + 1) for count in others)
        return (
            f"This may install up to {sum(others) + bool(own)} builds, and usually about {usual},"
            " or two for a known failure. --budget and --cache-limit set limits."
        )

    def search(self, case: Case, answer: Triage, notes: list[str]) -> None:
        """`good` and `bad` are where it began, if that was found, and else where it was fixed."""
        if not self._histories:
            notes.append(self._problem)
        self._bisect(case, answer, [one for one in self._histories if one.versions[1:]])

    def try_known_fix(self, case: Case, answer: Triage, notes: list[str]) -> None:
        """A resemblance is no diagnosis, so see whether the known fix helps this script too."""
        fixed = answer.resembles[0].fixed
        ends = [
            dataclasses.replace(
                one, versions=[torch, one.versions[-1]], specs=[spec, one.specs[-1]]
            )
            for one in self._histories
            for torch, spec in zip(one.versions[:-1], one.specs, strict=False)
            if one.finds_fix and spec and Version(torch).public == fixed
        ]
        self._bisect(case, answer, ends)
        if not ends or answer.good:
            return
        if any(
            step.failures for step in answer.searches[0].steps if step.torch == ends[0].versions[0]
        ):
            notes.append(f"It still fails on {fixed}, so it may be another failure.")
        else:
            why = " ".join(answer.searches[0].notes)
            notes.append(f"Whether {fixed} fixes it was not settled. {why}".strip())

    def _bisect(self, case: Case, answer: Triage, histories: list[History]) -> None:
        for history in histories:
            found = Bisection(self._context, case, history, has_good=history.finds_fix).run()
            found.bisect.notes += found.errors
            answer.searches.append(found.bisect)
            if found.bisect.good and (found.bisect.conclusive or answer.good is None):
                answer.good, answer.bad = found.bisect.good, found.bisect.bad
            if not found.complete:
                raise KeyboardInterrupt
