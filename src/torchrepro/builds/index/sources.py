"""Where torch comes from."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchrepro.builds.conda.packages import without_credentials
from torchrepro.core.errors import InputError
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.core.versions import CONDA_FORGE, CONDA_PREFIX

_PYTORCH_INDEXES = "https://download.pytorch.org/whl"
_CHANNELS = "https://conda.anaconda.org/"
_PYTORCH_NAME = re.compile(r"(?:(nightly|test)-)?(cpu|xpu|cu\d{2,3}|rocm\d[\d.]*)")


@dataclass(frozen=True)
class Source:
    """An index, a folder of wheels, a conda channel or, with none, the user's default index."""

    name: str = field(compare=False)  # safe to print
    url: str | None = field(default=None, repr=False)
    folder: Path | None = None
    is_page: bool = False  # the URL is one page of links, as for pip's --find-links
    channel: str | None = field(default=None, repr=False)

    @property
    def is_default(self) -> bool:
        return self.url is None and self.folder is None and self.channel is None


DEFAULT = Source("pypi")


def source_at(place: str, *, is_page: bool = False) -> Source:
    """A URL or an absolute path as a pin file has it. Only uv says whether it exists."""
    if "://" in place:
        return Source(_safe(place), place.rstrip("/"), is_page=is_page or place.endswith(".html"))
    if Path(place, "torch", "index.html").is_file() or place.endswith(".html"):
        return Source(place, Path(place).as_uri(), is_page=place.endswith(".html"))
    return Source(place, folder=Path(place))


def conda_source(channel: str) -> Source:
    """`channel` is a name or an address. Any mirror of conda-forge is conda-forge."""
    name = without_credentials(channel).rstrip("/").removeprefix(_CHANNELS)
    if name.rpartition("/")[2] == CONDA_FORGE:
        return Source(CONDA_FORGE, channel=channel)
    return Source(f"{CONDA_PREFIX}{_safe(name)}", channel=channel)


def flavour_of(source: str | None) -> str | None:
    """`cpu` or `cu128`, if the name or address of one of PyTorch's indexes ends in that."""
    named = _PYTORCH_NAME.fullmatch((source or "").rstrip("/").rpartition("/")[2].lower())
    return named[2] if named else None


def parse_source(text: str | None) -> Source:
    """Read the value of --source."""
    word = (text or "pypi").strip()
    if word.lower() == "pypi":
        return DEFAULT
    if word.lower() == CONDA_FORGE:
        return conda_source(CONDA_FORGE)
    if word.startswith(CONDA_PREFIX) and (channel := word.removeprefix(CONDA_PREFIX)):
        return conda_source(Path(channel).resolve().as_uri() if channel[0] in "./" else channel)
    if named := _PYTORCH_NAME.fullmatch("nightly-cpu" if word == "nightly" else word.lower()):
        root = os.environ.get("TORCHREPRO_PYTORCH_INDEX") or _PYTORCH_INDEXES
        return Source(named[0], "/".join(filter(None, (root.rstrip("/"), *named.groups()))))
    if re.match(r"(?i)https?://", word):
        return Source(_safe(word), word.rstrip("/"))
    folder = Path(word.removeprefix("file://")).expanduser().resolve()
    if folder.is_dir():
        return replace(source_at(str(folder)), name=word)
    raise InputError(
        f"no source named {redact(word)!r}; give pypi, cpu, cu128, nightly-cpu or the like,"
        " conda-forge, an index URL, or a folder of wheels"
    )


def _safe(url: str) -> str:
    """Some indexes take their token in the path."""
    return redact(url, secrets_in(os.environ))
