"""Reading the files that users write, and writing files whole or not at all."""

import contextlib
import importlib.util
import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from torchrepro.core.errors import InputError
from torchrepro.core.text import format_size

MAX_BYTES = 20_000_000  # of a file that a person writes
Reader = Callable[[Path], bytes]  # stands in for the disk, as a git revision does


class TooLarge(InputError):
    """A file is over the limit for its kind."""


class NoSuchFile(InputError):
    """A file is not there, which is no fault if it is optional."""


def read_text(path: Path, max_bytes: int = MAX_BYTES, read: Reader | None = None) -> str:
    """Read a file in UTF-8, or in the UTF-16 that PowerShell writes. Its lines end in LF."""
    content = _read(path, max_bytes, read)
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_source(path: Path) -> str:
    """Read a script, decoded as Python itself would."""
    try:
        return importlib.util.decode_source(_read(path, MAX_BYTES))
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path}: not UTF-8 and declares no encoding; save it as UTF-8") from None


def _read(path: Path, limit: int, read: Reader | None = None) -> bytes:
    with _trying_to("read", path):
        if read:
            size, content = 0, read(path)
        else:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device
                content = b"" if size > limit else file.read(size or limit + 1)
    if max(size, len(content)) > limit:
        raise TooLarge(f"{path}: over {format_size(limit)}, the limit for such a file")
    return content


def check_writable(path: Path) -> None:
    """Raise now what `write_text` would raise after a long run."""
    with _trying_to("write", path):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder; give the path of a file")
        if path.is_file() or not path.exists():
            nearest = next(folder for folder in path.resolve().parents if folder.exists())
            tempfile.TemporaryFile(dir=nearest).close()


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Write so that a reader sees the old file or the new one, even if we are killed midway."""

    def fill(target: Path) -> None:
        with open(target, "w", encoding="utf-8", errors="replace") as file:
            file.writelines([text] if isinstance(text, str) else text)

    with _trying_to("write", path):
        if path.exists() and not path.is_file():  # /dev/stdout, or a pipe
            fill(path)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
        try:
            fill(draft)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _trying_to(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = NoSuchFile if isinstance(error, FileNotFoundError) else InputError
        raise kind(f"cannot {verb} {path}: {error.strerror}") from None
