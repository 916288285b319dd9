"""Reading the files that users write, and writing files whole or not at all."""

import importlib.util
import os
import tempfile
import uuid
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.text import format_size

MAX_BYTES = 20_000_000  # of a file that a person writes


class TooLarge(InputError):
    """A file is over the limit for its kind."""


def read_text(path: Path, max_bytes: int | None = None) -> str:
    try:
        text = _read(path, max_bytes or MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_source(path: Path) -> str:
    """A script, decoded as Python itself would."""
    try:
        return importlib.util.decode_source(_read(path, MAX_BYTES))
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(
            f"{path} is not UTF-8 and declares no encoding; save it as UTF-8"
        ) from None


def _read(path: Path, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            # A pipe or a device does not know its size.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read(size or limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if max(size, len(content)) > limit:
        raise TooLarge(f"{path} is larger than the limit of {format_size(limit)}")
    return content


def check_writable(path: Path) -> None:
    """Raise now what `write_text` would raise after a long run."""
    try:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder; give the path of a file")
        if path.is_file() or not path.exists():
            nearest = next(folder for folder in path.resolve().parents if folder.exists())
            with tempfile.TemporaryFile(dir=nearest):
                pass
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, even if we are killed midway."""
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, or a pipe
            path.write_text(text, encoding="utf-8")
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
        try:
            draft.write_text(text, encoding="utf-8", errors="replace")
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
