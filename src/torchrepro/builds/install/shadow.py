"""A view of the disk in which a few files read differently, for uv to resolve a project in."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path


@contextlib.contextmanager
def shadow(files: Mapping[Path, bytes | None]) -> Iterator[str]:
    """Yield what to put before an absolute path to find it in the view. None removes a file.

    Only the folders above these files are made; all else is a link to the real thing.
    """
    if not files:
        yield ""
        return
    folders = sorted({folder for path in files for folder in path.parents})
    with tempfile.TemporaryDirectory(prefix="torchrepro-") as name:
        root = str(Path(name).resolve())
        for folder in folders:
            Path(f"{root}{folder}").mkdir(exist_ok=True)
            with contextlib.suppress(OSError):  # it may be gone, or closed to us
                for entry in folder.iterdir():
                    if entry not in files and entry not in folders:
                        Path(f"{root}{entry}").symlink_to(entry)
        for path, content in files.items():
            if content is not None:
                Path(f"{root}{path}").write_bytes(content)
        yield root
