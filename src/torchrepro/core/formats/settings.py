"""[tool.torchrepro] in a user's pyproject.toml."""

import datetime
import fnmatch
import json
from collections.abc import Collection, Sequence
from typing import Annotated

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import BeforeValidator, Field, StringConstraints

from torchrepro.core.errors import InputError
from torchrepro.core.formats.header import Backend
from torchrepro.core.validation import OneOrMore, UserTable
from torchrepro.core.versions import SpecifierText, parse_version, release_of

_WAIVER_DAYS = 180
_PLACEHOLDER = "Say why this cannot hurt you"


def _date(value: object) -> object:
    if isinstance(value, datetime.datetime):
        return value.date()
    try:
        return (
            value if isinstance(value, datetime.date) else datetime.date.fromisoformat(str(value))
        )
    except ValueError:
        raise ValueError(f"write the date {value!r} as year-month-day, like 2027-06-30") from None


class Waiver(UserTable):
    """A user's acceptance of a failure, or of a case that was not tried."""

    repro: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    not_tried: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    cause: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    backend: Backend | None = None
    torch: SpecifierText | None = None
    expires: Annotated[datetime.date, BeforeValidator(_date)] | None = None

    def names(self, repro: str) -> bool:
        """Literally, or as a glob."""
        # Two tests or paths can differ by letter case alone, and ids of tests hold brackets.
        pattern, name = self.repro.removeprefix("./"), repro
        if "::" not in name and "/" not in name:
            pattern, name = pattern.lower(), name.lower()
        globs = (pattern.replace("[", "[[]"), pattern)
        return pattern == name or any(fnmatch.fnmatchcase(name, glob) for glob in globs)

    def literal_among(self, names: Collection[str]) -> "Waiver":
        """If it is exactly one of these names, a copy that is no glob for any other."""
        exact = self.repro.replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")
        return self.model_copy(update={"repro": exact}) if self.repro in names else self

    def applies_to(self, repro: str, backend: str | None, torch: str | None) -> bool:
        if not self.names(repro) or (backend and self.backend not in (None, backend)):
            return False
        if self.torch is None:
            return True
        version, allowed = parse_version(torch or ""), SpecifierSet(self.torch)
        # A nightly or a post-release counts as the release that it is named after.
        return version is not None and any(
            allowed.contains(form, prereleases=True) for form in (version, release_of(version))
        )

    def covers(self, not_tried: str | None) -> bool:
        """One that gives a reason for not being tried accepts nothing else, and no failure."""
        if self.not_tried is None or not_tried is None:
            return self.not_tried is None
        return fnmatch.fnmatchcase(not_tried.strip(), self.not_tried.replace("[", "[[]"))

    def is_for(self, cause: str | None) -> bool:
        """One that names a cause accepts only a failure that has it."""
        if self.cause is None or cause is None:
            return self.cause is None
        return fnmatch.fnmatchcase(cause.strip(), self.cause.replace("[", "[[]"))

    def has_expired(self, today: datetime.date) -> bool:
        return self.expires is not None and today > self.expires


class Settings(UserTable):
    """An option that names a setting adds a key to these; commands/settings.py sees to that."""

    scripts: OneOrMore[str] = Field([])
    commands: OneOrMore[str] = Field([])
    pytest: OneOrMore[str] = Field([])
    waivers: OneOrMore[Waiver] = Field([])


def check_reasons(waivers: Sequence[Waiver]) -> None:
    """Refuse a waiver that was pasted and never filled in."""
    for waiver in waivers:
        if waiver.reason.rstrip(".").casefold() == _PLACEHOLDER.casefold():
            raise InputError(
                f'the waiver for {waiver.repro} still has the reason "{_PLACEHOLDER}";'
                " write your own in pyproject.toml"
            )


def waiver_for(
    waivers: Sequence[Waiver],
    repro: str,
    backend: str | None,
    torch: str | None,
    today: datetime.date,
    not_tried: str | None = None,
    cause: str | None = None,
) -> Waiver | None:
    """One in force if there is one, else an expired one, so that it can be named."""
    check_reasons(waivers)
    fitting = [w for w in waivers if w.covers(not_tried) and w.applies_to(repro, backend, torch)]
    fitting = [waiver for waiver in fitting if waiver.is_for(cause)]
    return min(fitting, key=lambda waiver: waiver.has_expired(today), default=None)


def waiver_to_paste(
    repro: str,
    backend: str | None,
    torch: str | None,
    today: datetime.date,
    not_tried: str | None = None,
    cause: str | None = None,
) -> str:
    lines = ["[[tool.torchrepro.waivers]]", f"repro = {json.dumps(repro, ensure_ascii=False)}"]
    lines += [f"not_tried = {json.dumps(not_tried, ensure_ascii=False)}"] if not_tried else []
    lines += [f"cause = {json.dumps(cause, ensure_ascii=False)}"] if cause else []
    lines.append(f'reason = "{_PLACEHOLDER}"')
    lines += [f'backend = "{backend}"'] if backend else []
    if parse_version(torch or ""):
        lines.append(f'torch = "=={release_of(Version(torch or ""))}"')
    return "\n".join([*lines, f"expires = {today + datetime.timedelta(_WAIVER_DAYS)}"])
