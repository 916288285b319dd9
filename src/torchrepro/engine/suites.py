"""A pytest suite on one build, with a result for each of its tests."""

import dataclasses
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from torchrepro.catalogue.targets import suite_target
from torchrepro.core.decisions import verdict
from torchrepro.core.failures.positions import Ids
from torchrepro.core.failures.suite import NO_TORCH, Pass
from torchrepro.core.results.model import Attempt, Result
from torchrepro.engine.cases import Case
from torchrepro.engine.culprits import Culprits, Recipe
from torchrepro.engine.runner import Engine

_NOT_AGAIN = "it did not fail again, alone or after the tests before it, or was not tried again"
_CHANCES_TO_PASS = 5  # for a test that is marked as one that may fail


class Suite:
    """A case here is a test, a path that pytest collects, or under `name` the suite itself."""

    def __init__(self, engine: Engine, case: Case) -> None:
        self.case = case
        self.name = case.name
        self.recipes: dict[str, Recipe] = {}
        self.ids = Ids()
        self._engine = engine
        self._passes: list[Pass] = []  # those of the whole suite
        self._whole = case.result()  # its build, and what stopped it
        self._scope: list[str] | None = None  # enough for the suite's own failure
        self._results: dict[str, Result] = {}
        self._passed: dict[str, Result] = {}  # those that were clean in each pass, already judged
        self._logged: dict[object, set[object]] = defaultdict(set)
        self._culprits = Culprits(self._run, self._say)

    def _say(self, text: str) -> None:
        self._engine.progress.status(self._engine.logbook.redact_name(text))

    def run(self, only: list[str] | None = None, *, share: float = 1, gated: bool = False) -> None:
        """Make as many passes as the case has attempts. `share` is its part of the budget.

        A gate can accept a test's crash, which then must not hide a failure at exit.
        """
        count = self.case.attempts or 1
        self.ids.expect(only or [])
        where = f"{self.name} on {self.case.cell.torch or self.case.cell.python}"
        for number in range(1, count + 1):
            if count > 1:
                self._engine.progress.say(f"{where}: run {number} of {count}")
            self._passes.append(record := Pass(only, share=share))
            if self._run(record).problem:
                break
            if gated:
                self._reach_exit(record)
        self._trace_strays()

    def _reach_exit(self, record: Pass) -> None:
        """Run the tests again whose process never came to its exit."""
        last = record
        while last.without_exit and not (record.stray or record.problem):
            last = self._run(Pass(last.without_exit, share=record.share))
            record.stray, record.before_stray = last.stray, last.before_stray
            record.problem = last.problem

    @property
    def names(self) -> list[str]:
        """The paths that were not simply collected, and then the tests."""
        names: dict[str, None] = {}
        for record in self._passes:
            for path in record.paths:
                if record.failure_of(path) or path in record.skipped or path in record.stopped:
                    names[path] = None
            names |= dict.fromkeys(record.tests or ())
        return list(names)

    def is_path(self, name: str) -> bool:
        return any(name in record.paths for record in self._passes)

    @property
    def is_troubled(self) -> bool:
        """Whether the suite itself is a case: it failed outside any test, or did not end."""
        return self.result(self.name).status != "clean"

    @property
    def ran_a_test(self) -> bool:
        return any(name in one.attempts for one in self._passes for name in one.tests or ())

    @property
    def xfailed(self) -> list[str]:
        xfailed = {name for one in self._passes for name in one.xfailed}
        return [name for name in self.names if name in xfailed]

    @property
    def lacks_torch(self) -> str | None:
        """The error, if all of the suite ran without torch. A part of it may well do that."""
        whole = [one for one in self._passes if one.only is None and not one.problem]
        if not (self.ran_a_test and whole) or any(one.torch_files for one in whole):
            return None
        return f"{self.name} on {self._whole.build.label}: {NO_TORCH}"

    def collect_again(self, functions: set[str]) -> None:
        """Find out whether these tests get the same ids in each run."""
        self._run(
            Pass(sorted({name.partition("::")[0] for name in functions}), in_one_process=True)
        )

    def go_by_position(self, functions: set[str]) -> None:
        """Name the tests of these functions by position, before any result is asked for."""
        new = self.ids.go_by_position(functions - self.ids.by_position)
        for record in self._passes:
            record.rename(new)
        self.recipes = {new.get(name, name): recipe for name, recipe in self.recipes.items()}
        self._scope = self._scope and [new.get(name, name) for name in self._scope]

    def retry_expected_failures(self, names: Sequence[str]) -> None:
        """Give more chances to tests that failed as their marks allow, since they may be flaky."""
        for _ in range(_CHANCES_TO_PASS):
            if left := [name for name in names if not self._start(name).attempts]:
                self._repeat_once(left, Recipe())
        for result in map(self._start, names):
            if result.attempts:
                result.stopped = result.skip_kind = None

    def explain(self, names: Sequence[str]) -> None:
        """Find out what each of these failed tests needs in order to fail."""
        failed = {
            name: record
            for name in names
            for record in reversed(self._passes)
            if record.failure_of(name) and name not in self.recipes and not self.is_path(name)
        }
        self.recipes |= self._culprits.recipes(failed)
        for name in failed.keys() - self.recipes.keys():
            self._start(name).distinct_failures[0].notes.append(_NOT_AGAIN)

    def share_recipe(self, name: str, other: str) -> None:
        """Take it that `other` needs what this test does, unless its own needs are known."""
        if name in self.recipes:
            self.recipes.setdefault(other, self.recipes[name])

    def check_recipes(self, names: Sequence[str], other: "Suite") -> None:
        """Take tests that failed on `other` only. One that passed here must pass by its recipe too.

        If not, it needs the suite in order to pass, and the recipe would make both sides fail.
        """
        groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            recipe = other.recipes.get(name, Recipe())
            if not (recipe.at_exit or name == self.name or self.is_path(name)):
                groups[recipe.after].append(name)
        for after, group in groups.items():
            needy = self._culprits.failing_twice(group, after)
            other.recipes |= dict.fromkeys(needy, Recipe(in_suite=True))

    def repeat(self, wanted: Mapping[str, int], other: "Suite") -> None:
        """Bring each case up to so many attempts, in the way that it failed here or on `other`."""
        self.recipes = other.recipes | self.recipes
        self._scope = other._scope if self._scope is None else self._scope
        groups: dict[tuple[Recipe, str | None], list[str]] = defaultdict(list)
        for name in wanted:
            recipe = self.recipes.get(name, Recipe(at_exit=name == self.name))
            groups[recipe, name if recipe.at_exit else None].append(name)
        for (recipe, _), group in groups.items():
            while names := [name for name in group if self._wants(name, wanted[name])]:
                made = len(self._results[names[0]].attempts)
                self._say(f"{names[0]} on {self._whole.build.label}: attempt {made + 1}")
                self._repeat_once(names, recipe)

    def _wants(self, name: str, attempts: int) -> bool:
        result = self._start(name)
        return len(result.attempts) < attempts and not result.stopped

    def _repeat_once(self, names: list[str], recipe: Recipe) -> None:
        if names == [self.name]:
            record = self._run(Pass(self._scope, in_one_process=self._scope is not None))
            self._admit(self.name, record, record.own_attempt)
            return
        alone = Pass(names, recipe.after, in_one_process=True)
        record = self._run(Pass(self._passes[0].only) if recipe.in_suite else alone)
        for name in names:
            stray = record.stray if recipe.at_exit else None
            self._admit(name, record, stray or record.attempts.get(name))

    def result(self, name: str) -> Result:
        if name not in self._results and (
            passed := self._passed.get(name) or self._if_passed(name)
        ):
            return passed
        result = self._start(name)
        after = self._scope if name == self.name else self.recipes.get(name, Recipe()).after
        result.after = [self._engine.logbook.redact_name(one) for one in after or ()]
        if result.failures or (result.stopped and not result.skip_kind):
            result.rerun = self.case_of(name).rerun(self._engine.options.flags)
        return verdict.judge(result, self._engine.options.confidence)

    def _if_passed(self, name: str) -> Result | None:
        """The short way, for the many tests whose results differ only in their names."""
        attempts = [record.attempts.get(name) for record in self._passes]
        if not attempts or any(not one or one.failed or one.skipped_subtests for one in attempts):
            return None
        own = {"repro": self._engine.logbook.redact_name(name), "attempts": attempts}
        like = next(iter(self._passed.values()), None)
        if like is None:
            judged = verdict.judge(
                self._blank(name).model_copy(update=own), self._engine.options.confidence
            )
            like = Result.model_construct(set(), **vars(judged))  # each copy would copy that set
        self._passed[name] = like.model_copy(update=own)
        return self._passed[name]

    def case_of(self, name: str) -> Case:
        """The case that runs just what this one needs, for the commands that are printed."""
        names = self._scope if name == self.name else [name]
        facts = self._passes[0].facts if self._passes else None
        recipe = self.recipes.get(name, Recipe())
        if not names or facts is None or facts.root is None or recipe.in_suite:
            return self.case
        words = shlex.split(self.case.target.suite or "")[::-1]
        for path in facts.paths:
            if path in words:
                words.remove(path)
        root = os.path.relpath(facts.root)
        needed = dict.fromkeys(map(self.ids.to_run, (*recipe.after, *names)))
        wanted = [name if root == "." else f"{root}/{name}" for name in needed]
        if not all(os.path.exists(one.partition("::")[0]) for one in wanted):
            return self.case  # as with --pyargs, where a node id is no path
        words = [*words[::-1], *wanted]
        target = suite_target(shlex.join([*words, "-n0"] if facts.has_workers else words))
        return dataclasses.replace(self.case, target=dataclasses.replace(target, id=name))

    def _run(self, record: Pass) -> Pass:
        record.ids = self.ids
        try:
            result = self._engine.run_pass(self.case, record)
        except KeyboardInterrupt:
            record.problem = "it was interrupted"
            raise
        record.problem = result.stopped or record.problem
        if not self._whole.build.platform:
            self._whole = result
        return record

    def _trace_strays(self) -> None:
        record = next((one for one in self._passes if one.stray), None)
        if record is None:
            return
        culprits, rest, self._scope = self._culprits.of_stray(record)
        self.recipes |= dict.fromkeys(culprits, Recipe(at_exit=True))
        for record in self._passes:
            if record.stray and culprits:
                record.attempts |= {
                    name: one.model_copy(deep=True) for name, one in culprits.items()
                }
                record.stray = rest and rest.model_copy(deep=True)

    def _start(self, name: str) -> Result:
        """The result so far, which begins with what the passes of the whole suite showed."""
        if name not in self._results:
            self._results[name] = self._blank(name)
            for record in self._passes:
                is_own = name == self.name
                self._admit(
                    name, record, record.own_attempt if is_own else record.attempts.get(name)
                )
        return self._results[name]

    def _blank(self, name: str) -> Result:
        named = {"repro": self._engine.logbook.redact_name(name), "suite": self.name}
        blank = {"stopped": None, "skip_kind": None, "rerun": "", "side": self.case.side}
        return self._whole.model_copy(update={**named, **blank, "attempts": []})

    def _admit(self, name: str, record: Pass, attempt: Attempt | None) -> None:
        result, logbook = self._start(name), self._engine.logbook
        if attempt is None:
            reason, is_skip = record.why_not_run(name)
            result.stopped = logbook.redact(reason)
            result.skip_kind = self._whole.skip_kind or ("other" if is_skip else None)
            return
        skipped = attempt.skipped_subtests
        skipped.update({subtest: logbook.redact(why) for subtest, why in skipped.items()})
        for failure in attempt.all_failures:
            failure.matched = True
            logbook.file(failure, name, result.build, self._logged[name, failure.way])
        result.attempts.append(attempt)
