"""A difference is one way in which two builds disagree."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

Kind = Literal[
    "values", "raises", "crashes", "diverges", "checkpoint", "slower", "memory", "random", "warning"
]
ONLY_TOLD: tuple[Kind, ...] = ("random", "warning")
Line = Sequence[Any]  # a file's name, a line's number and its source


class Difference(BaseModel):
    id: str = Field(description="The same from run to run, and what a waiver names")
    kind: Kind
    function: str
    where: list[str] = Field(description="The user's lines, each before any line of a library")
    summary: str
    script: str | None = Field(None, description="Passes on the baseline, fails on the candidate")
    known: str | None = Field(None, description="The id of a repro of the same thing")
    sources: dict[str, str] = Field({}, description="The text of each line in `where`")
    before: str = ""
    after: str = ""
    elements: int | None = Field(None, description="How many lie beyond rounding")
    size: int | None = Field(None, description="How many elements there are")
    beyond: float | None = Field(None, description="How many times what rounding explains")
    data: str | None = Field(None, description="The file beside the script, which it reads")
    bisect: str = ""
    waiver: str = Field("", description="The waiver to paste, or the reason of the one in force")
    waived: bool = False

    @property
    def blocks(self) -> bool:
        return self.kind not in ONLY_TOLD and not self.waived

    def add_lines(self, lines: Iterable[Line]) -> None:
        self.sources |= {f"{file}:{number}": source for file, number, source in lines}
        self.where = list(self.sources)


def is_about_a_difference(waived: str) -> bool:
    """Whether what a waiver names has the form of a difference's id."""
    _, colon, aspect = waived.rpartition(":")
    return (
        bool(colon)
        and "::" not in waived
        and aspect in ("output", "gradient", "input", "compiled", "*", *get_args(Kind))
    )


def difference(
    function: str, kind: Kind, lines: Iterable[Line], summary: str, aspect: str = "", **more: Any
) -> Difference:
    """`aspect` tells apart two differences of one kind in one function."""
    id = f"{function}:{aspect or kind}"
    made = Difference(id=id, kind=kind, function=function, where=[], summary=summary, **more)
    made.add_lines(lines)
    return made
