"""A conda requirement, such as `conda-forge::pytorch=2.4.0=cpu*`."""

import re
from dataclasses import dataclass
from typing import Self

_SPEC = re.compile(
    r"(?:(?P<channel>\S+)::)?(?P<name>\w[\w.-]*)\s*"
    r"(?:(?P<version>[=<>!~]*[\d*(][^\s=\[]*(?:(?<=[<>!~,|(=])=[^\s=\[]*)*)"
    r"(?:[\s=]+(?P<build>[\w.*+]+))?)?\s*(?:\[(?P<keys>.*)\])?"
)
_KEY = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^,\s]*))""")
_SPACE_IN_A_RANGE = re.compile(r"(?<=[=<>,|(])\s+|\s+(?=[,|)])")


@dataclass(frozen=True)
class Spec:
    """In `version`, a bare 2.4 is 2.4.0 and no other, as it is for conda."""

    name: str
    version: str = "*"
    build: str = "*"
    channel: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        found = _SPEC.fullmatch(_SPACE_IN_A_RANGE.sub("", text.strip()))
        keys = {
            key: "".join(value) for key, *value in _KEY.findall((found and found["keys"]) or "")
        }
        if found is None or keys.keys() - {"version", "build", "channel"}:
            raise ValueError(f"{text[:80]!r} is not a name, with a version and a build at most")
        version, build = keys.get("version") or found["version"] or "*", found["build"]
        if loose := re.fullmatch(r"=([^=,|]+)", version):
            is_prefix = not (build or version.endswith("*"))
            version = f"{loose[1]}.*" if is_prefix else loose[1]
        channel = keys.get("channel") or found["channel"]
        return cls(found["name"].lower(), version, keys.get("build") or build or "*", channel)

    def __str__(self) -> str:
        name = f"{self.channel}::{self.name}" if self.channel else self.name
        return f"{name} {self.version} {self.build}".removesuffix(" *").removesuffix(" *")

    @property
    def exact(self) -> str | None:
        """The one release that it allows, if it is one. Nothing comes after 2.4.0 in 2.4.0.*."""
        found = re.fullmatch(r"(?:==)?(\d+\.\d+\.\d+)\.?\*|(?:==)?(\d+(?:\.\w+)+)", self.version)
        return found and (found[1] or found[2])

    @property
    def minor(self) -> str | None:
        """The one minor release, such as 3.12, that it allows."""
        found = re.fullmatch(r"(?:==)?(\d+\.\d+)(\.\d+)?(\.?\*)?|~=(\d+\.\d+)\.\d+", self.version)
        return found and (found[1] or found[4])
