"""Applies the passes in turn, until none finds a smaller script that fails in the same way."""

import ast
import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Protocol

from torchrepro.core.reduction import expressions, inlining, statements, syntax, values

_Pass = Callable[[ast.Module], Iterator[syntax.Edit]]


class FailureTest(Protocol):
    """Runs the candidates, which the search cannot."""

    width: int  # how many candidates it tries at once

    def first_failing(self, sources: Sequence[str]) -> int | None:
        """The position of the first that fails in the same way."""

    def values_of(self, spying: str) -> Mapping[str, str]:
        """Run a script that `values.spying` made, and give what it reported."""


def lines_in(source: str) -> int:
    return len(source.splitlines())


class Search:
    """`source` is the smallest script so far, and `on_smaller` hears of each new one."""

    def __init__(self, source: str, on_smaller: Callable[[str], None]) -> None:
        self.source = source
        self._on_smaller = on_smaller
        self._tried: set[int] = set()

    def run(self, judge: FailureTest, *, with_sizes: bool = True) -> None:
        """It ends early if the judge raises; `source` then is the last script that was accepted."""
        passes: list[_Pass | None] = [
            statements.unwrap_blocks,
            inlining.inline_functions,
            expressions.drop_parameters,
            None,  # the values that are seen, which takes a run
            expressions.drop_items,
            inlining.dissolve_classes,
            inlining.inline_variables,
            statements.unroll_comprehensions,
        ]
        late = [expressions.use_parts, expressions.reuse_variables]
        original = self.source
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the compiler's, about mangled code
            self._apply(statements.delete_statements, judge)
            while self._apply_all(passes, judge) or self._apply_all(late, judge):
                pass
            if with_sizes:
                self._apply(expressions.shrink_sizes, judge)
            plainer = syntax.without_numbers(self.source, original)
            if plainer != self.source and judge.first_failing([plainer]) is not None:
                self.source = plainer
                self._on_smaller(plainer)

    def _apply_all(self, passes: Sequence[_Pass | None], judge: FailureTest) -> bool:
        before = self.source
        for one in passes:
            seen = {} if one else judge.values_of(values.spying(self.source))
            if self._apply(one or partial(values.use_values, seen), judge, with_calls=not one):
                self._apply(statements.delete_statements, judge)
        return self.source != before

    def _apply(self, one: _Pass, judge: FailureTest, *, with_calls: bool = False) -> bool:
        """Go through the edits once. After one is kept, go on from its place in the new script."""
        before, start = self.source, 0
        while True:
            candidates = self._candidates(one, start, with_calls)
            kept = None
            while kept is None and (batch := list(itertools.islice(candidates, judge.width))):
                kept = judge.first_failing([source for _, source in batch])
                self._tried.update(hash(source) for _, source in batch[:kept])
            if kept is None:
                return self.source != before
            start, self.source = batch[kept]
            self._on_smaller(self.source)

    def _candidates(self, one: _Pass, start: int, with_calls: bool) -> Iterator[tuple[int, str]]:
        tree = ast.parse(self.source)
        cost, unread = syntax.cost_of(tree), syntax.unread_in(tree)
        undefined, given = syntax.undefined_in(self.source), set()
        for index in range(start, sum(1 for _ in one(tree))):
            for removes_calls in dict.fromkeys((with_calls, False)):
                # An edit can make nonsense, which is then no candidate.
                with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                    tree = ast.parse(self.source)
                    next(itertools.islice(one(tree), index, None))()
                    tree = ast.parse(syntax.text_of(tree))
                    syntax.remove_orphans(tree, unread, with_calls=removes_calls)
                    source = syntax.text_of(tree)
                    if source in given or hash(source) in self._tried:
                        continue
                    given.add(source)
                    compile(source, "script", "exec")
                    if syntax.cost_of(tree) < cost and syntax.undefined_in(source) <= undefined:
                        yield index, source
