import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from unearth import PackageFinder

from torchrepro.builds.pins import read_pins
from torchrepro.builds.pins.file import Choice
from torchrepro.core.errors import InputError

SAMPLES = Path(__file__).parent / "pins"
MIRROR, CU121 = "https://example.org/simple", "https://example.org/whl/cu121"
LOCKED = {"mpmath==1.3.0", "pillow==10.4.0", "sympy==1.13.3", "torchvision==0.18.1"}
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


def read(text, name="requirements.txt", python="3.11", others=None):
    """Read files that exist only in a reader, as those of a git revision do."""
    files = {name: text, **(others or {})}

    def reader(path):
        content = files.get(str(path).removeprefix("/project/"))
        if content is None:
            raise FileNotFoundError(path)
        return content if isinstance(content, bytes) else content.encode()

    return read_pins(Path("/project", name), python, reader)


def sample(name):
    return (SAMPLES / name).read_text()


def project(text, python="3.11"):
    return read(text, "pyproject.toml", python)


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
    "name", ["uv-extras/uv.lock", "uv-extras/pyproject.toml", "uv-conflicts/uv.lock"]
)
def test_rival_extras_are_refused(name):
    with pytest.raises(InputError, match=r"differs between .*extra cpu, extra cu121.*uv export"):
        read_pins(SAMPLES / name, "3.11")


def test_the_public_index_is_no_source():
    public = PackageFinder().sources[0]["url"]
    assert read(sample("uv/uv.lock").replace(MIRROR, public.rstrip("/")), "uv.lock").source is None
    pins = read(f"-i {CU121}\n--extra-index-url {public}\ntorch")
    assert (pins.source, pins.indexes) == (CU121, ())
    assert read("-i https://pypi.lan/simple\ntorch").source == "https://pypi.lan/simple"


def test_a_uv_workspace_with_git_and_url_packages():
    lock = """version = 1
[manifest]
members = ["model"]
[[package]]
name = "model"
source = { editable = "packages/model" }
dependencies = [{ name = "torch" }, { name = "tool" }]
[[package]]
name = "tool"
source = { git = "https://example.org/tool.git?subdirectory=py&rev=main#abc123" }
[[package]]
name = "torch"
version = "2.3.1"
source = { url = "https://example.org/torch-2.3.1-py3-none-any.whl" }
"""
    pins = read(lock, "uv.lock")
    assert pins.torch.url == "https://example.org/torch-2.3.1-py3-none-any.whl"
    assert pins.requirements == (
        "model @ file:///project/packages/model",
        "tool @ git+https://example.org/tool.git@abc123#subdirectory=py",
    )


def test_a_pylock_with_extras_a_graph_and_no_index():
    lock = """lock-version = "1.0"
extras = ["ml"]
[[packages]]
name = "torch"
version = "2.3.1+cpu"
marker = "'ml' in extras"
dependencies = [{ name = "sympy" }]
wheels = [{ url = "https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl" }]
[[packages]]
name = "sympy"
version = "1.13.3"
"""
    pins = read(lock, "pylock.toml")
    assert pins.torch.url == "https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl"
    assert pins.torch_dependencies == {"sympy"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# pins\n  Torch == 2.3.1  # why\n", "torch==2.3.1"),
        ("torch==2.3.1\t\\\n\t--hash=sha256:00", "torch==2.3.1"),
        ("torch>=2.1\ntorch<2.4", "torch>=2.1,<2.4"),
        ("torch>2.3\ntorch<2.4", "torch>2.3,<2.4"),
        ("torch==2.3.*", "torch==2.3.*"),
        ("torch[opt-einsum]", "torch[opt-einsum]"),
        ("torch==2.3.1\ntorch==2.3.1+cu121\ntorch>=2", "torch==2.3.1+cu121"),
        ("torch==2.7.0.dev20250123", "torch==2.7.0.dev20250123"),
        ("torch==1.0; os_name == 'nt'\ntorch==2.0; platform_system == 'Linux'", "torch==2.0"),
        ("torch==2.3.1; python_full_version >= '3.11.4'", "torch==2.3.1"),
        (
            "torch @ https://example.org/t.zip ; os_name == 'posix'",
            "torch@https://example.org/t.zip",
        ),
        (
            "torch>=2\nhttps://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl",
            "torch @ https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl",
        ),
        (
            "./w/torch-2.3.1-py3-none-any.whl",
            "torch @ file:///project/w/torch-2.3.1-py3-none-any.whl",
        ),
    ],
)
def test_ways_to_write_torch(text, expected):
    assert read(text).torch == Requirement(expected)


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


@pytest.mark.parametrize(
    "text",
    [
        '[project]\nname = "a"\noptional-dependencies = {ml = ["torch==2.3.1"], all = ["a[ml]"]}',
        '[dependency-groups]\nml = ["torch==2.3.1"]\ndev = [{include-group = "ml"}]',
        '[project]\ndependencies = ["torch"]\n[tool.uv]\nconstraint-dependencies=["torch==2.3.1"]',
        '[project]\ndependencies = ["torch<2"]\n[tool.uv]\noverride-dependencies=["torch==2.3.1"]',
        '[project]\ndependencies = ["torch==2.3.1"]\noptional-dependencies = {a = ["torch>2"]}',
        '[tool.poetry.group.ml.dependencies]\nTorch = "2.3.1"',
        '[tool.poetry]\ndependencies.torch = {version="2.3.1", optional=true}\nextras.a=["torch"]',
    ],
)
def test_places_for_torch_in_a_project(text):
    assert str(project(text).torch) == "torch==2.3.1"


def test_uv_takes_torch_from_a_pytorch_index_that_is_not_explicit():
    url = "https://download.pytorch.org/whl/cpu"
    assert project(f'project.dependencies=["torch"]\n[[tool.uv.index]]\nurl="{url}"').source == url


def test_a_poetry_project():
    pins = read_pins(SAMPLES / "poetry/pyproject.toml", "3.11")
    assert pins.torch == Requirement("torch>=2.3.1,<2.4")
    assert (pins.source, pins.indexes) == (CU121, (MIRROR,))
    assert pins.requirements == ("torchvision[image]>=0.18,<0.19", "pytest>=8,<9")


def test_poetry_names_the_source_of_a_standard_dependency():
    pins = project(
        'project.dependencies = ["torch (==2.3.1)"]\n'
        '[tool.poetry]\ndependencies.torch = {source = "gpu"}\n'
        f'source = [{{name = "gpu", url = "{CU121}", priority = "explicit"}}]'
    )
    assert (str(pins.torch), pins.source) == ("torch==2.3.1", CU121)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("^2.3.1", ">=2.3.1,<3"),
        ("^2.3.1+cpu", ">=2.3.1,<3"),
        ("^0.4.1", ">=0.4.1,<0.5"),
        ("~2", ">=2,<3"),
        ("~=2.3", "~=2.3"),
        ("2.3.*", "==2.3.*"),
        ("=2.3.1", "==2.3.1"),
        (">= 2.1 < 2.4", ">=2.1,<2.4"),
        ("^1.13 || ^2.0", ">=2.0,<3"),
        ("2.4.0 || 2.3.1", "==2.4.0"),
        ("*", ""),
    ],
)
def test_poetry_versions(written, expected):
    assert project(f'[tool.poetry.dependencies]\ntorch = "{written}"').torch.specifier == expected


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
        ("r.txt", None, "no such file"),
        ("uv.lock", "version = 1\n<<<<<<< HEAD\n[[package]]", "not valid TOML.*line 2"),
        ("uv.lock", "version = 2\n[[package]]", "lock version 2"),
        ("uv.lock", "version = 1\n[[package]]", r"malformed \(no 'name'\)"),
        ("pylock.toml", "lock-version = '1.0'\nenvironments = ['os_name==\"nt\"']", "not locked"),
        ("Pipfile", '[packages]\ntorch = "*"', "not a pyproject.toml"),
        ("p.toml", "project.dependencies = 'torch'", "must be a list"),
        ("p.toml", "project.dependencies = ['torch=2']", "'torch=2' is not a requirement"),
        ("p.toml", "project.dependencies=['a']\ntool.uv.sources.a.workspace=true", "Give uv.lock"),
        ("p.toml", "project.dependencies=['torch']\ntool.uv.sources.torch.index='x'", "missing"),
    ],
)
def test_refusals_name_the_file_and_the_cause(name, text, cause):
    with pytest.raises(InputError, match=f"^/project/{name}: .*{cause}"):
        read(text, name)


def test_a_huge_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="over 20 MB"):
        read(b"#" * 20_000_001)
    with pytest.raises(InputError, match="cannot be read"):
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


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(sorted(SAMPLES.glob("*/*"))), st.data())
def test_a_damaged_file_is_read_or_refused(path, data):
    text = path.read_text()
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 40))
    damaged = text[:start] + data.draw(st.text("[]{}\"'=,;@#-\\\n 1a\0", max_size=3)) + text[end:]
    with contextlib.suppress(InputError):
        assert read(damaged, path.name).torch.name == "torch"


def test_the_project_decides_between_torches_that_a_poetry_lock_leaves_open():
    package = '[[package]]\nname = "torch"\nversion = "2.7.1+{0}"\ngroups = ["main"]\n'
    package += 'source = {{type = "legacy", url = "https://example.org/{0}"}}\n'
    lock = package.format("cpu") + package.format("gpu")
    lock += '[extras]\ncpu = ["torch"]\ngpu = ["torch"]\n[metadata]\ncontent-hash = "0"'
    beside = '[tool.poetry]\nextras = {cpu = ["torch"], gpu = ["torch"]}\n'
    for name in ("cpu", "gpu"):
        beside += f'[[tool.poetry.source]]\nname = "{name}"\nurl = "https://example.org/{name}"\n'
        beside += f'[[tool.poetry.dependencies.torch]]\nsource = "{name}"\n'
        beside += f"markers = \"extra == '{name}'\"\n"
    files = {"poetry.lock": lock.encode(), "pyproject.toml": beside.encode()}
    pins = read_pins(
        Path("poetry.lock"), "3.11", lambda p: files[p.name], (Choice("extra", "gpu"),)
    )
    assert str(pins.torch) == "torch==2.7.1+gpu"
    with pytest.raises(InputError, match="locked more than once"):
        read(lock, "poetry.lock")


def test_utf_16_and_a_lock_with_options_are_read():
    assert str(read("torch==2.3.1\r\n".encode("utf-16")).torch) == "torch==2.3.1"
    with_options = sample("uv/uv.lock") + '\n[options]\nexclude-newer = "2026-01-01T00:00:00Z"'
    assert str(read(with_options, "uv.lock").torch) == "torch==2.3.1"


def test_a_pylock_without_indexes_names_its_files_unless_they_are_the_public_indexs():
    lock = sample("pip/pylock.toml")
    assert read(lock, "pylock.toml").torch.url == f"{MIRROR}/torch/torch-2.3.1-py3-none-any.whl"
    public = re.sub(r"simple/\w+", f"packages/ab/cd/{'0' * 60}", lock)
    assert set(read(public, "pylock.toml").requirements) == LOCKED | {"triton==2.3.1"}


@pytest.mark.parametrize(
    "table",
    [
        'tool.pixi.dependencies.pytorch-cpu = "==2.4.0"',
        'tool.pixi.feature.gpu.target.linux-64.dependencies.pytorch = {channel = "pytorch"}',
        'tool.pixi.pypi-dependencies.torch = {version = "==2.4.0"}',
        'tool.pixi.pypi-options.dependency-overrides.torch = "==2.4.0"',
        'tool.conda-lock.dependencies.pytorch = "2.4.0"',
        'tool.pdm.resolution.overrides.torch = "2.4.0"',
        'tool.pdm.dev-dependencies.ml = ["torch==2.4.0"]',
        'tool.rye.dev-dependencies = ["Torch[optree] == 2.4.0"]',
        'tool.hatch.envs.default.extra-dependencies = ["torch<2.5"]',
        'tool.flit.metadata.requires = ["torch (==2.4.0)"]',
        'tool.tox.env_run_base.deps = ["torch==2.4.0"]',
        'tool.unidep.dependencies = [{conda = "pytorch::pytorch 2.4.0"}]',
    ],
)
def test_a_torch_that_another_tool_pins_is_refused(table):
    with pytest.raises(InputError, match=r"tool\.\S+ pins torch, and torchrepro does not read"):
        project(f'project.dependencies = ["torch"]\n{table}')


@pytest.mark.parametrize(
    "table",
    [
        'build-system.requires = ["torch==2.1.0"]',
        'tool.hatch.envs.default.dependencies = ["torch", "torchmetrics==1.0"]',
        'tool.pdm.dev-dependencies.torch = ["torchmetrics"]',
        'tool.setuptools.dynamic.optional-dependencies.torch = {file = "torch.txt"}',
        'tool.mypy.overrides = [{module = "torch.*"}]',
        'tool.pixi.dependencies.python = "3.12.*"',
    ],
)
def test_a_mention_of_torch_that_pins_none_is_no_cause(table):
    assert str(project(f'project.dependencies = ["torch==2.3.1"]\n{table}').torch) == "torch==2.3.1"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app/uv.toml", 'override-dependencies = ["torch==2.4.0"]'),
        (
            "pyproject.toml",
            '[tool.uv]\nworkspace.members=["a*"]\noverride-dependencies=["torch==2.4.0"]',
        ),
    ],
)
def test_an_override_that_uv_finds_elsewhere_is_heeded(name, text):
    own = 'project.dependencies = ["torch==2.3.1"]\ntool.uv.package = false'
    assert str(read(own, "app/pyproject.toml", others={name: text}).torch) == "torch==2.4.0"


def test_an_old_poetry_lock_keeps_what_the_project_itself_asks_for():
    beside = {"pyproject.toml": '[tool.poetry.dependencies]\ntriton = "*"'}
    pins = read(sample("poetry-1/poetry.lock"), "poetry.lock", "3.12", beside)
    assert "triton==2.3.1" in pins.requirements
