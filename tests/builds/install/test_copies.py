"""Each build runs the user's extension as compiled for it, and the working tree is left alone."""

import importlib.metadata
import shutil

import pytest
from standin import torch_wheel, wheel

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

SETUP = """
    import setuptools, torch
    macros = [("TORCH", '"%s"' % torch.__version__)]
    extension = setuptools.Extension("ops._C", ["csrc/ops.c"], define_macros=macros)
    setuptools.setup(packages=["ops"], package_dir={"": ROOT}, ext_modules=[extension])
    """
SOURCE = """
    #include <Python.h>
    #include "edition.h"
    const char *built(void) { return TORCH EDITION; }
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", TORCH EDITION};
    PyMODINIT_FUNC PyInit__C(void) { return PyModule_Create(&module); }
    """
BESIDE_ITS_FILE = """
    import ctypes, pathlib
    (library,) = pathlib.Path(__file__).resolve().parent.glob("_C*.so")
    built = ctypes.CDLL(str(library)).built
    built.restype = ctypes.c_char_p
    """


def project(cli, root):
    """With the setuptools that the tests have, and an extension that names its torch."""
    found = importlib.metadata.distribution("setuptools")
    files = {str(f): f.read_binary() for f in found.files if f.suffix != ".pyc"}
    for name in ("METADATA", "WHEEL", "RECORD"):
        del files[f"setuptools-{found.version}.dist-info/{name}"]
    wheel(cli.wheels, "setuptools", found.version, files), wheel(cli.wheels, "numpy", "2.0")
    torch_wheel(cli.wheels, "2.3.1"), torch_wheel(cli.wheels, "2.8.0")
    settings = "[tool.uv]\nno-build-isolation = true\n"
    cli.write("pyproject.toml", f'[project]\nname="ops"\nversion="1"\n{settings}')
    cli.write("setup.py", SETUP.replace("ROOT", repr(root)))
    cli.write("csrc/ops.c", SOURCE), cli.write("csrc/edition.h", '#define EDITION "a"')
    cli.write(f"{root}/ops/__init__.py", BESIDE_ITS_FILE)


def says(cli, code, torch="2.8.0"):
    script = cli.write("job.py", f"import torch\n{code}")
    done = cli("run", script, "--python", cli.python, "--torch", torch, "--project", ".")
    assert done.data and done.result["attempts"], done.output
    return done.status, done.result["attempts"][0]["output"].strip()


def compiled(cli):
    return {path: path.read_bytes() for path in cli.folder.rglob("*.so")}


@pytest.mark.parametrize("root", [".", "src"])
def test_each_build_runs_what_was_compiled_for_it_from_todays_source(cli, root):
    project(cli, root)
    cli.write(f"{root}/ops/_C.so", "the user's own")
    before = compiled(cli)
    code = "import ops._C\nprint(ops._C.__doc__, ops.built().decode())"
    for torch in ("2.3.1", "2.8.0", "2.3.1"):
        assert says(cli, code, torch) == (0, f"{torch}a {torch}a")
    cli.write("csrc/edition.h", '#define EDITION "b"')
    assert says(cli, code) == (0, "2.8.0b 2.8.0b")
    assert compiled(cli) == before


def test_edits_to_python_and_data_take_effect_in_the_same_build(cli):
    project(cli, ".")
    cli.write("ops/old.py", "")
    for number in range(1001):
        cli.write(f"ops/data/{number}.txt", "old")
    assert says(cli, "import ops.old") == (0, "")
    (cli.folder / "ops/old.py").unlink()
    cli.write("ops/__init__.py", "from .new import text")
    cli.write("ops/new.py", "text = open(__file__.replace('new.py', 'data/1.txt')).read()")
    cli.write("ops/data/1.txt", "new"), cli.write("ops/data/more.py", "text = 'more'")
    assert says(cli, "import ops.data.more\nprint(ops.text, ops.data.more.text)") == (0, "new more")
    assert "No module named 'ops.old'" in says(cli, "import ops.old")[1]
    assert len(cli("cache", "list").data["builds"]) == 1
    assert len(list(cli.folder.glob("ops/data/*.*"))) == 1002


def test_a_library_in_the_working_tree_is_never_loaded(cli):
    project(cli, ".")
    assert not cli.shell("cc -shared -x c /dev/null -o ops/stale.so").returncode
    for code in ("import ops.stale", "import ctypes\nctypes.CDLL('ops/stale.so')"):
        status, output = says(cli, code)
        assert (status, "was not compiled for this build" in output) == (1, True), output


def test_an_evicted_build_is_compiled_again(cli):
    project(cli, ".")
    for _ in range(2):
        assert says(cli, "import ops._C\nprint(ops._C.__doc__)") == (0, "2.8.0a")
        shutil.rmtree(cli.cache / "builds")
