"""What every command's answer has. Stored as JSON, an answer is a results file."""

import abc
import importlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from torchrepro.commands import table
from torchrepro.commands.streaming import in_pieces
from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, NOTHING_WRONG
from torchrepro.core.errors import InputError
from torchrepro.core.results.model import Result, Shard
from torchrepro.files import write_text
from torchrepro.report.view import View

FORMAT = 1
REPORTS = ("json", "junit", "markdown", "html")


class Part(BaseModel):
    """A model whose validator is built on first use, to start sooner."""

    model_config = ConfigDict(defer_build=True)


class Results(Part, abc.ABC):
    """What a command found. Each command adds the fields of its own answer."""

    format: Literal[1] = 1
    command: str = Field("", description="Absent from older files")
    id: str = ""
    complete: bool = True
    strict: bool = False
    results: list[Result] = []
    errors: list[str] = Field([], description="Reasons for exit 2 that belong to no one case")
    notes: list[str] = Field([], description="What the verdict does not cover")
    shard: Shard | None = None

    def model_post_init(self, _: Any) -> None:
        self.command = table.command_of(self)

    @abc.abstractmethod
    def own_status(self) -> int:
        """The exit status that the answer earns, if the work was whole and had no errors."""

    @abc.abstractmethod
    def own_view(self) -> View:
        """The headline, and what to show below it."""

    @property
    def exit_status(self) -> int:
        """0 if nothing is wrong, 1 for a finding, and 2 if it could not tell."""
        status = self.own_status()
        is_flawed = bool(self.errors) or not self.complete
        return COULD_NOT_TELL if is_flawed and status != FINDING else status

    def view(self) -> View:
        view = self.own_view()
        if not self.complete:
            view.headline = f"Interrupted, so incomplete. {view.headline}"
        if self.shard:
            view.headline = f"Shard {self.shard.index}/{self.shard.count}. {view.headline}"
        view.kind, view.status, view.complete = self.command, self.exit_status, self.complete
        view.tone = None if view.status else view.tone
        view.notes, view.errors = [*self.notes, *view.notes], self.errors
        view.results = self.results
        return view

    def render(self, kind: str) -> str:
        """The text of one of the REPORTS. An answer may have other kinds, or forms of its own."""
        if kind == "json":
            return "".join(self._json_pieces())
        return str(importlib.import_module(f"torchrepro.report.{kind}").render(self.view()))

    def save(self, kind: str, path: Path) -> None:
        write_text(path, self._json_pieces() if kind == "json" else self.render(kind))

    def _json_pieces(self) -> Iterator[str]:
        for piece in in_pieces(self, type(self).to_json):
            yield piece.replace("##", "#\\u0023")  # CI would obey ##[error]
        yield "\n"

    def to_json(self) -> str:
        return self.model_dump_json(indent=1, exclude={n for n, value in self if value is None})

    @classmethod
    def merged(cls, parts: Sequence[Self], shared: dict[str, Any]) -> Self:
        """One answer for several. `shared` has the fields of this class, merged already."""
        raise InputError(
            f"these files are from {parts[0].command}; only runs, or the shards of one gate, can be"
            " merged. Report them one at a time"
        )

    def __getattr__(self, name: str) -> Any:
        """The fields of other commands read as None, for a program that opens any results file."""
        answers = map(table.answer_type, table.ANSWERING)
        if name.startswith("_") or not any(name in one.model_fields for one in answers):
            raise AttributeError(f"results have no {name!r}")
        return None


class Informing(Results):
    """An answer that gives facts and no verdict, so that only an error makes it fail."""

    def own_status(self) -> int:
        return NOTHING_WRONG
