"""The sample pin files, and reading a pin file as the product does."""

import errno
from pathlib import Path
from types import SimpleNamespace

from torchrepro.builds.pins import read_listing
from torchrepro.builds.pins.file import PinFile
from torchrepro.builds.pins.listing import combine

SAMPLES = Path(__file__).parent / "builds/pins/samples"
MIRROR, CU121 = "https://example.org/simple", "https://example.org/whl/cu121"
LOCKED = {"mpmath==1.3.0", "pillow==10.4.0", "sympy==1.13.3", "torchvision==0.18.1"}


def read_pins(path, python, read=None, chosen=()):
    """The file's torch and indexes, and the rest of what it lists as text."""
    file = PinFile(path, python, read, chosen)
    listing = read_listing(file)
    others = [entry for entry in listing.entries if entry.name != "torch"]
    wanted = (str(entry).removeprefix("file://") for entry in others if not entry.constraint)
    limits = (entry.name + entry.specifier for entry in others if entry.specifier)
    return SimpleNamespace(
        **vars(combine(file, listing)),
        requirements=tuple(dict.fromkeys(wanted)),
        constraints=tuple(dict.fromkeys(limits)),
        torch_dependencies=listing.torch_dependencies,
        rivals=listing.rivals,
    )


def read(text, name="requirements.txt", python="3.11", others=None):
    """Read files that exist only in a reader, as those of a git revision do."""
    files = {name: text, **(others or {})}

    def reader(path):
        content = files.get(str(path).removeprefix("/project/"))
        if content is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory")
        return content if isinstance(content, bytes) else content.encode()

    return read_pins(Path("/project", name), python, reader)


def sample(name):
    return (SAMPLES / name).read_text()


def project(text, python="3.11"):
    return read(text, "pyproject.toml", python)
