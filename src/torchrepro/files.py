"""Reading the files that users write, and writing files whole or not at all."""

import os
import uuid
from pathlib import Path

from torchrepro.core.errors import InputError


def read_text(path: Path, max_bytes: int | None = None) -> str:
    try:
        if max_bytes and path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it as UTF-8") from None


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
