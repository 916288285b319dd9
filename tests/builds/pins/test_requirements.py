"""pip's requirements files."""

from pathlib import Path

from pinfiles import CU121, read, read_pins


def test_includes_and_constraints_go_through_the_reader():
    others = {
        "base/main.txt": "-c ../limits.txt\n-f wheels\ntorch\nRequests[socks]>=2\ntqdm",
        "limits.txt": "torch==2.3.1\nnumpy<2",
    }
    pins = read("-r base/main.txt\n--constraint=limits.txt", others=others)
    assert str(pins.torch) == "torch==2.3.1"
    assert pins.requirements == ("requests[socks]>=2", "tqdm")
    assert pins.constraints == ("numpy<2", "requests>=2")
    assert pins.find_links == ("/project/base/wheels",)


def test_editables():
    lines = [
        "torch",
        "-e ./lib[fast]",
        "-e ./windows ; sys_platform == 'win32'",
        "-e git+https://example.org/tool.git@v1#egg=tool",
    ]
    assert read("\n".join(lines)).requirements == (
        "/project/lib[fast]",
        "tool @ git+https://example.org/tool.git@v1#egg=tool",
    )


def test_a_project_path_may_start_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").touch()
    Path("requirements").mkdir()
    Path("requirements/dev.txt").write_text("torch\n-e .")
    assert read_pins(Path("requirements/dev.txt"), "3.11").requirements == (str(tmp_path),)


def test_index_options(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    pins = read(f"--index-url https://u:${{TOKEN}}@example.org/s\n--extra-index-url={CU121}\ntorch")
    assert (pins.source, pins.indexes) == ("https://u:secret@example.org/s", (CU121,))
    assert read("--no-index\n-f wheels\ntorch").source == "/project/wheels"
