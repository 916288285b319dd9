"""One reduction: shrink in forks, confirm afresh, and keep the best script on disk."""

import ast
import contextlib
import os
from pathlib import Path

from torchrepro.catalogue.targets import stored_path
from torchrepro.commands.reduce.answer import Reduce
from torchrepro.commands.reduce.judge import OutOfTime, Trier
from torchrepro.core.decisions.statistics import attempts_for
from torchrepro.core.privacy.secrets import hide, secrets_in
from torchrepro.core.reduction.search import Search, lines_in
from torchrepro.core.reduction.syntax import nodes
from torchrepro.core.results.model import Attempt, Result
from torchrepro.engine.cases import Case
from torchrepro.engine.runner import Engine
from torchrepro.files import write_text


class Reduction:
    def __init__(self, engine: Engine, case: Case, failure: Attempt, out: Path, top: str) -> None:
        """`case` runs an unchanged copy of the script. `top` is a comment to write above it."""
        assert case.copy
        self.confirmation: Result | None = None  # fresh attempts of what is in `out`
        self.notes: list[str] = []
        self._engine, self._progress = engine, engine.progress
        self._case = case
        self._failure = failure
        self._out = out
        self._top = top
        self._original = case.copy.source
        self._history = [self._original]
        self._judge = Trier(engine, case, failure, out)
        self._is_finished = False

    def run(self, share: float = 1) -> None:
        """`share` is its part of the budget. Confirming the result comes on top of that."""
        with self._judge.pool:
            try:
                self._shrink_and_confirm(self._engine.budget.seconds_left * share)
            except KeyboardInterrupt:
                self._engine.stop()
                write_text(self._out, self.text)
                raise
        write_text(self._out, self.text)

    def _shrink_and_confirm(self, seconds: float) -> None:
        with self._engine.budget.only_for(seconds):
            self._shrink(warm=not self._engine.options.fresh)
            while not self._confirm() and self.is_changed:
                # A fork can invent a fault, and a short timeout a hang.
                del self._history[(len(self._history) + 1) // 2 :]
                self._write()
                if self._judge.is_warm and self._confirm():
                    self._progress.say("The smallest script failed only in a fork; going on fresh.")
                    self._shrink(warm=False)

    def _shrink(self, *, warm: bool) -> None:
        source, self._is_finished = self._history[-1], False
        with contextlib.suppress(OutOfTime):
            if warm and not self._judge.calibrate(source, warm=True):
                self._progress.say("It does not fail in a fork, so every candidate starts afresh.")
                warm = False
            if not warm and not self._judge.calibrate(source, warm=False):
                self.notes.append(
                    "It was not shrunk, since it did not fail in a scratch folder. If it reads"
                    " files, name them by absolute paths."
                )
                return
            Search(source, self._keep).run(self._judge, with_sizes=self._judge.rate == 1)
            self._is_finished = True

    def _keep(self, source: str) -> None:
        self._history.append(source)
        self._write()
        self._progress.status(f"{lines_in(source)} lines, after {self._judge.tried} candidates")

    @property
    def text(self) -> str:
        return self._top + self._history[-1] if self.is_changed else self._original

    def _write(self) -> None:
        self.confirmation = None
        write_text(self._out, self.text)

    def _confirm(self) -> bool:
        """Run the result in fresh interpreters."""
        if self.confirmation is None:
            self._progress.status(f"confirming {lines_in(self.text)} lines in fresh interpreters")
            tries = max(3, attempts_for(self._judge.rate / 2 or 0.1, 0.95))
            self.confirmation = self._judge.confirm(self.text, tries)
        return self.is_confirmed

    @property
    def is_confirmed(self) -> bool:
        if self.confirmation is None:
            return False
        return any(map(self._judge.accepts, self.confirmation.distinct_failures))

    @property
    def is_changed(self) -> bool:
        return len(self._history) > 1

    def needs(self) -> list[str]:
        """Say what the result takes besides its own text."""
        assert self._case.target.path
        tree, folder = ast.parse(self.text), self._case.target.path.parent
        names = [node.module or "" for node in nodes(tree, ast.ImportFrom)]
        names += [alias.name for node in nodes(tree, ast.Import) for alias in node.names]
        tops = sorted({name.partition(".")[0] for name in names if name})
        own = [top for top in tops if (folder / f"{top}.py").exists() or (folder / top).is_dir()]
        notes = [f"It still imports your {', '.join(own)}, which was not shrunk."] if own else []
        if hide(self.text, secrets_in(os.environ, self._case.words)) != self.text:
            notes.append(f"{self._out} holds a credential of your script's. Do not post it so.")
        return notes

    def describe(self) -> Reduce:
        return Reduce(
            lines_before=lines_in(self._original),
            lines_after=lines_in(self.text),
            candidates=self._judge.tried,
            confirmed=self.is_confirmed,
            path=stored_path(self._out),
            happens=self._failure.title,
            finished=self._is_finished,
            script=self.text,
        )
