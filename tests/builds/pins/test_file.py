"""A pin file's text, and what a refusal shows of it."""

import pytest
from pinfiles import read, read_pins, sample

from torchrepro.core.errors import InputError


def test_a_huge_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="over 20 MB"):
        read(b"#" * 20_000_001)
    with pytest.raises(InputError, match=f"^cannot read {tmp_path}: Is a directory$"):
        read_pins(tmp_path, "3.11")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "--index_url https://me:secret@example.org/simple"),
        ("r.txt", "torch @@ https://example.org/t.whl?token=${TOKEN} x"),
        ("r.txt", "torch @ https://secret@example.org/a.zip\ntorch @ https://example.org/secret"),
        ("p.toml", "project.dependencies = ['torch https://me:secret@example.org/t.whl']"),
    ],
)
def test_credentials_stay_out_of_messages(name, text, monkeypatch, capsys):
    monkeypatch.setenv("TOKEN", "secret")
    with pytest.raises(InputError) as refusal:
        read(text, name)
    assert "secret" not in str(refusal.value)
    assert capsys.readouterr() == ("", "")


def test_a_missing_file_or_include_is_named():
    for text in (None, "-r gone.txt"):
        name = "gone" if text else "r"
        with pytest.raises(InputError, match=f"^cannot read /project/{name}.txt: No such file"):
            read(text, "r.txt")


def test_utf_16_and_a_lock_with_options_are_read():
    assert str(read("torch==2.3.1\r\n".encode("utf-16")).torch) == "torch==2.3.1"
    with_options = sample("uv/uv.lock") + '\n[options]\nexclude-newer = "2026-01-01T00:00:00Z"'
    assert str(read(with_options, "uv.lock").torch) == "torch==2.3.1"
