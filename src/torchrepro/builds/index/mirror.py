"""The user's default package index, as uv or pip is configured. Listing and installing share it."""

import configparser
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import platformdirs

from torchrepro.core.errors import InputError
from torchrepro.core.validation import parse_toml
from torchrepro.files import read_text


@dataclass(frozen=True)
class Mirror:
    """The default index, and how connections to any index are checked."""

    url: str | None = field(repr=False)  # None: the clients' own default
    certificates: str | None
    insecure_hosts: tuple[str, ...]


def configured_mirror() -> Mirror:
    """Variables beat files, and among each uv's beat pip's."""
    pip = _pip_settings()
    from_variables = _variable("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    if from_variables and (named := re.fullmatch(r"([\w.-]+)=(.+)", from_variables)):
        from_variables = with_credentials(named[2], named[1])
    url = from_variables or next(_uv_default_indexes(), None) or pip.get("index-url")
    bundle = _variable("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE") or pip.get("cert")
    insecure = _variable("UV_INSECURE_HOST", "PIP_TRUSTED_HOST") or pip.get("trusted-host", "")
    if url and "://" not in url:
        url = Path(url).expanduser().resolve().as_uri()
    return Mirror(url, bundle, tuple(insecure.split()))


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def with_credentials(url: str, name: str | None) -> str:
    """The URL with the login that uv's variables give to the index of this name."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if not (user or password) or "@" in url:
        return url
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def _uv_default_indexes() -> Iterator[str]:
    folders = (platformdirs.user_config_path("uv"), platformdirs.site_config_path("uv"))
    files = [Path("uv.toml"), Path("pyproject.toml"), *(folder / "uv.toml" for folder in folders)]
    chosen = _variable("UV_CONFIG_FILE")
    for path in [Path(chosen)] if chosen else [*files, Path("/etc/uv/uv.toml")]:
        if not path.is_file():
            continue
        table: Any = parse_toml(read_text(path), str(path))
        try:
            table = table.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else table
            for index in table.get("index", []):
                if index.get("default"):
                    yield with_credentials(index["url"], index.get("name"))
            yield from filter(None, (table.get("index-url"), table.get("pip", {}).get("index-url")))
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{path}: each of uv's indexes must be a table with a url") from None


def _pip_settings() -> dict[str, str]:
    chosen = _variable("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return {}
    files = [
        platformdirs.site_config_path("pip") / "pip.conf",
        Path("/etc/pip.conf"),
        Path.home() / ".pip" / "pip.conf",
        platformdirs.user_config_path("pip") / "pip.conf",
        *([Path(chosen)] if chosen else []),
    ]
    parser = configparser.RawConfigParser()
    try:
        for path in (path for path in files if os.access(path, os.R_OK)):
            parser.read_string(read_text(path))
    except configparser.Error:
        # The parser's own message quotes the line, which may hold a password.
        raise InputError("pip's configuration does not parse; see `pip config debug`") from None
    sections = (section for section in ("global", "install") if parser.has_section(section))
    return {key.replace("_", "-"): value for s in sections for key, value in parser.items(s)}
