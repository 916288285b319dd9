"""What `check`, `rank` and `gate` say about the user's code."""

import sys
from collections.abc import Sequence
from typing import Literal, get_args

from packaging.version import Version
from pydantic import Field

from torchrepro.catalogue.code import name_table
from torchrepro.catalogue.targets import Target
from torchrepro.commands.answer import Part, Results
from torchrepro.core.formats.header import Header
from torchrepro.core.results.model import Places
from torchrepro.core.text import counted
from torchrepro.core.usage.project import Usage
from torchrepro.report.view import Card, Section

Chance = Literal["probable", "possible", "mistake"]
CHANCES: tuple[Chance, ...] = get_args(Chance)  # the weightiest first
_MOST_NAMED = 10


class CodeRead(Part):
    """How much of the user's code was read."""

    files: int
    unread: dict[str, str] = Field({}, description="Each file that does not parse, and why")
    frameworks: list[str] = Field([], description="Packages whose calls of torch were not read")
    lines: dict[str, str] = Field({}, description="The source at each FILE:LINE that is named")
    stubs: dict[str, str] = Field(
        {}, description="The missing names that exist only to raise, and what replaces each"
    )


class CodeAnswer(Results):
    """The answer of a command that takes --code."""

    code: CodeRead | None = None


def places_by_repro(usage: Usage, targets: Sequence[Target], python: str | None) -> Places:
    return {t.id: usage.places_of(t.header.triggers, python) for t in targets if t.header}


def chance_of(header: Header) -> Chance:
    """That a program which has a repro's triggers meets its failure."""
    if header.user_error:
        return "mistake"
    return "possible" if header.only_if or header.race or not header.triggers else "probable"


def describe_code(
    results: CodeAnswer, usage: Usage, torch: Version | None, gaps: list[str]
) -> None:
    """Add what was read. What was not goes into `gaps`, which are the notes or the errors."""
    results.code = CodeRead(
        files=usage.files,
        unread=usage.unread,
        frameworks=usage.frameworks,
        lines=usage.quoted,
        stubs=usage.stubs,
    )
    if usage.unread:
        named = [f"\n  {file}: {why}" for file, why in list(usage.unread.items())[:_MOST_NAMED]]
        more = "\n  and more, which --json has" if len(usage.unread) > _MOST_NAMED else ""
        gaps.append(
            f"{counted(len(usage.unread), 'file')} could not be read:{''.join(named)}{more}\n"
            "Mend what is broken, or leave it out of --code. For syntax that is newer than"
            f" Python 3.{sys.version_info.minor}, install torchrepro with a newer Python."
        )
    if usage.frameworks:
        results.notes.append(
            f"Your code uses torch through {', '.join(usage.frameworks)}, and those calls were not"
            " read. Add the package's folder to --code to read them."
        )
    if torch and not name_table().covers(torch):
        results.notes.append(f"The names of torch {torch} are not on record, so none was checked.")


def quoted(places: Sequence[str] | None, code: CodeRead | None) -> list[tuple[str, str]]:
    return [(place, code.lines.get(place, "") if code else "") for place in places or ()]


def name_cards(names: Places | None, code: CodeRead | None) -> list[Card]:
    cards = []
    for name, places in (names or {}).items():
        instead = code.stubs.get(name) if code else None
        title = "" if instead is None else "It is still there, but only raises an error"
        facts, lines = {"Use instead": instead or ""}, {"Your code": quoted(places, code)}
        cards.append(Card(name, title=title, state="affected", code=lines, facts=facts))
    return cards


def names_section(title: str, names: Places | None, code: CodeRead | None) -> Section:
    cards = name_cards(names, code)
    return Section(title, len(cards), cards, "bad")
