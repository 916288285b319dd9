"""[tool.torchrepro] in a user's pyproject.toml."""

import datetime
import fnmatch
import json
from collections.abc import Collection, Sequence
from typing import Annotated

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pydantic import BeforeValidator, Field, StringConstraints

from torchrepro.core.header import Backend
from torchrepro.core.validation import OneOrMore, UserTable, parse_toml, subtable, validate
from torchrepro.core.versions import SpecifierText, parse_version, release_of

_WAIVER_DAYS = 180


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
    repro: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    backend: Backend | None = None
    torch: SpecifierText | None = None
    expires: Annotated[datetime.date, BeforeValidator(_date)] | None = None

    def names(self, repro: str) -> bool:
        """Literally, or as a glob. A script may also be named by its path."""
        if self.repro.lower().removesuffix(".py").rpartition("/")[2] == repro.lower():
            return True
        # Two tests can differ by letter case alone, and their ids hold brackets.
        pattern, name = (text if "::" in repro else text.lower() for text in (self.repro, repro))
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

    def has_expired(self, today: datetime.date) -> bool:
        return self.expires is not None and today > self.expires


class Settings(UserTable):
    scripts: OneOrMore[str] = Field([])
    commands: OneOrMore[str] = Field([])
    pytest: OneOrMore[str] = Field([])
    code: OneOrMore[str] = Field([])
    areas: OneOrMore[str] = Field([])
    require: OneOrMore[str] = Field([])
    extras: OneOrMore[str] = Field([])
    groups: OneOrMore[str] = Field([])
    waivers: OneOrMore[Waiver] = Field([])


def parse_settings(text: str, origin: str) -> Settings:
    table = subtable(parse_toml(text, origin), "tool", "torchrepro")
    return validate(Settings, table or {}, f"{origin}, [tool.torchrepro]")


def waiver_for(
    waivers: Sequence[Waiver],
    repro: str,
    backend: str | None,
    torch: str | None,
    today: datetime.date,
) -> Waiver | None:
    """One in force if there is one, else an expired one, so that it can be named."""
    fitting = [waiver for waiver in waivers if waiver.applies_to(repro, backend, torch)]
    return min(fitting, key=lambda waiver: waiver.has_expired(today), default=None)


def waiver_to_paste(
    repro: str, backend: str | None, torch: str | None, today: datetime.date
) -> str:
    lines = ["[[tool.torchrepro.waivers]]", f"repro = {json.dumps(repro, ensure_ascii=False)}"]
    lines.append('reason = "Say why this cannot hurt you"')
    lines += [f'backend = "{backend}"'] if backend else []
    if parse_version(torch or ""):
        lines.append(f'torch = "=={release_of(Version(torch or ""))}"')
    return "\n".join([*lines, f"expires = {today + datetime.timedelta(_WAIVER_DAYS)}"])
