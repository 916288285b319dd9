"""The one reader of users' text files."""

import pytest

from torchrepro.core.errors import InputError
from torchrepro.files import NoSuchFile, TooLarge, read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "file").write_bytes("a = 1\r\n# café\r\n".encode(encoding))
    assert read_text(tmp_path / "file") == "a = 1\n# café\n"


def test_what_cannot_be_read_is_refused_by_name(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(NoSuchFile, match=f"cannot read {path}"):
        read_text(path)
    path.write_bytes("# café".encode("latin-1") * 1000)
    with pytest.raises(TooLarge, match=f"{path}: over 1 kB"):
        read_text(path, 1000)
    with pytest.raises(InputError, match=f"{path}: not UTF-8"):
        read_text(path)
