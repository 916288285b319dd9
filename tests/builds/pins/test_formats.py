"""What holds for every format."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pinfiles import CU121, LOCKED, MIRROR, SAMPLES, read, read_pins, sample

from torchrepro.core.errors import InputError

COMPLETE = {
    "pip/freeze.txt": ("torch==2.3.1", None),
    "pip/compiled.txt": ("torch==2.3.1", MIRROR),
    "uv/compiled.txt": ("torch==2.3.1", None),
    "uv/export.txt": ("torch==2.3.1", None),
    "uv/pylock.toml": ("torch==2.3.1", MIRROR),
    "uv/uv.lock": ("torch==2.3.1", MIRROR),
    "poetry/export.txt": ("torch==2.3.1+cu121", MIRROR),
    "poetry/poetry.lock": ("torch==2.3.1+cu121", CU121),
    "poetry-1/poetry.lock": ("torch==2.3.1+cu121", CU121),
}


@pytest.mark.parametrize("name", COMPLETE)
def test_files_written_by_real_tools(name):
    pins = read_pins(SAMPLES / name, "3.11")
    assert (str(pins.torch), pins.source) == COMPLETE[name]
    assert set(pins.requirements) - {"pytest==8.3.0"} == LOCKED | {"triton==2.3.1"}
    assert pins.constraints == pins.requirements


@pytest.mark.parametrize("name", COMPLETE)
def test_crlf_a_bom_and_another_name_change_nothing(name):
    saved_on_windows = "\ufeff" + sample(name).replace("\n", "\r\n")
    assert read(saved_on_windows, "old.lock") == read_pins(SAMPLES / name, "3.11")


@pytest.mark.parametrize("name", ["uv/uv.lock", "poetry/poetry.lock", "poetry-1/poetry.lock"])
def test_locks_record_what_torch_depends_on(name):
    assert read_pins(SAMPLES / name, "3.11").torch_dependencies == {"sympy", "mpmath", "triton"}
    newer = read_pins(SAMPLES / name, "3.12")
    assert newer.torch_dependencies == {"sympy", "mpmath"}
    assert set(newer.requirements) == LOCKED | {"pytest==8.3.0"}
    assert ">=3.10" in newer.requires_python


@pytest.mark.parametrize(
    "path", sorted(SAMPLES.glob("*-forks/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_python_selects_the_fork(path):
    assert str(read_pins(path, "3.11.7").torch) == "torch==2.3.1"
    assert str(read_pins(path, "3.12").torch) == "torch==2.4.0"


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml", "pyproject.toml"])
def test_the_linux_index_and_a_local_project(name):
    pins = read(sample(f"uv-index/{name}"), name)
    assert pins.source == CU121
    assert pins.torch.specifier.contains("2.3.1+cu121")
    assert "helpers @ file:///project/helpers" in pins.requirements


@pytest.mark.parametrize("name", ["uv.lock", "pyproject.toml"])
def test_a_wheel_folder_is_absolute(name):
    assert read(sample(f"uv-wheels/{name}"), name).source == "/project/wheels"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.txt", "", "names no torch"),
        ("r.txt", "torch; python_version < '3.9'", "no torch for Python 3.11"),
        ("r.txt", "torch==2.3.1\ntorch==2.4.0", "conflicting pins.*2.3.1 and torch==2.4.0"),
        ("r.txt", "torch>=2.4\ntorch<2.3", "conflicting pins"),
        ("r.txt", "torch<2\n./torch-2.3.1-py3-none-any.whl", "conflicting pins"),
        ("r.txt", "numpy\ntorch=2.3.1", "line 2: 'torch=2.3.1' is not a requirement"),
        ("r.txt", "--no-such-option", "line 1"),
        ("r.txt", "-r ./r.txt", "cycle"),
        ("r.txt", "-r https://example.org/r.txt", "includes a URL"),
        ("r.txt", "-i https://${NOT_SET_ANYWHERE}@example.org", "NOT_SET_ANYWHERE}, which is not"),
        ("r.txt", "torch # café".encode("latin-1"), "not UTF-8"),
        ("uv.lock", "version = 1\n<<<<<<< HEAD\n[[package]]", "not valid TOML.*line 2"),
        ("uv.lock", "version = 2\n[[package]]", "lock version 2"),
        ("uv.lock", "version = 1\n[[package]]", r"malformed \(no 'name'\)"),
        ("pylock.toml", "lock-version = '1.0'\nenvironments = ['os_name==\"nt\"']", "not locked"),
        ("Pipfile", '[packages]\ntorch = "*"', "not a pyproject.toml"),
        ("p.toml", "project.dependencies = 'torch'", "must be a list"),
        ("p.toml", "project.dependencies = ['torch=2']", "'torch=2' is not a requirement"),
        ("p.toml", "project.dependencies=['torch']\ntool.uv.sources.torch.index='x'", "missing"),
    ],
)
def test_refusals_name_the_file_and_the_cause(name, text, cause):
    with pytest.raises(InputError, match=f"^/project/{name}: .*{cause}"):
        read(text, name)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(sorted(SAMPLES.glob("*/*"))), st.data())
def test_a_damaged_file_is_read_or_refused(path, data):
    text = path.read_text()
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    damaged = text[:start] + data.draw(st.text("[]{}\"'=,;@#-\\\n 1a\0", max_size=3)) + text[end:]
    with contextlib.suppress(InputError):
        assert read(damaged, path.name).torch.name == "torch"
