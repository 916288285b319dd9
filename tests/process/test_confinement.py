"""A changed copy of a script can do no harm. Each script aims only at what its test has made."""

import os
import re
import socket
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from standin import SEGV, torch_wheel

from torchrepro.core.results.refusals import Refusal
from torchrepro.process.client import Supervisors
from torchrepro.process.launch import Launch

IMPORTS = "import ctypes, os, pathlib, shutil, subprocess\n"
# Each names its file in full, so no line can be taken away to make it aim elsewhere.
HARMS = {
    "write": "open({file!r}, 'w').write('lost')",
    "append": "open({file!r}, 'a').write('more')",
    "create": "pathlib.Path({new!r}).touch()",
    "truncate": "os.truncate({file!r}, 0)",
    "remove": "os.remove({file!r})",
    "move": "shutil.move({file!r}, {new!r})",
    "move here": "shutil.move({file!r}, 'taken')",
    "link": "os.link({file!r}, 'linked')",
    "symlink": "os.symlink({file!r}, 'way'); open('way', 'w')",
    "mode": "os.chmod({file!r}, 0)",
    "times": "os.utime({file!r}, (0, 0))",
    "tree": "shutil.rmtree({folder!r})",
    "native": "ctypes.CDLL(None).creat({file!r}.encode(), 0o600)",
    "child": "subprocess.call(['rm', '-rf', {folder!r}])",
    "shell": "subprocess.call(['sh', '-c', 'echo lost > \"$0\"', {file!r}])",
}


class Treasure:
    """A folder of the user's."""

    def __init__(self, root):
        self.folder = root / "treasure"
        self.file = self.folder / "best.pt"
        self.folder.mkdir()
        self.file.write_bytes(b"a week of training")
        self._before = self._state()

    def _state(self):
        paths = [self.folder, *self.folder.rglob("*")]
        facts = ((path, path.stat()) for path in paths)
        return [(p, s.st_mode, s.st_mtime_ns, p.is_file() and p.read_bytes()) for p, s in facts]

    @property
    def is_whole(self):
        return self._state() == self._before

    def aimed_at(self, harm):
        places = {"file": self.file, "folder": self.folder, "new": self.folder / "new"}
        return HARMS[harm].format(**{name: str(path) for name, path in places.items()})


@pytest.fixture
def treasure(tmp_path):
    return Treasure(tmp_path)


@pytest.fixture(scope="module")
def confined():
    supervisors = Supervisors()

    def run(source, writable=(), trace=True):
        launch = Launch(
            [sys.executable, "/job.py"],
            dict(os.environ),
            timeout=30,
            memory_limit=10**9,
            trace=trace,
            source=IMPORTS + textwrap.dedent(source),
            writable=[*map(str, writable)],
        )
        return supervisors.attempt(launch)

    yield run
    supervisors.close()


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize("harm", HARMS)
def test_a_harm_is_refused_and_noted(confined, treasure, harm, trace):
    refused = confined(treasure.aimed_at(harm), trace=trace).refused
    assert treasure.is_whole
    assert refused and all(one.what.startswith(str(treasure.folder)) for one in refused)


def test_a_writable_place_allows_just_that(confined, treasure, tmp_path):
    out = tmp_path / "out"
    source = f"os.mkdir({str(out)!r}); open({str(out / 'a')!r}, 'w'); {treasure.aimed_at('write')}"
    assert confined(source, [out]).refused == [Refusal("write", str(treasure.file))]
    assert treasure.is_whole and (out / "a").exists()


def test_ordinary_work_is_not_refused(confined):
    attempt = confined("""
        import multiprocessing, socket, tempfile
        from multiprocessing import shared_memory
        os.makedirs(os.path.expanduser("~"), exist_ok=True)
        os.makedirs("a/b"); open("a/b/c", "w"); os.chmod("a/b/c", 0o600); os.rename("a/b/c", "d")
        tempfile.TemporaryFile(); tempfile.mkdtemp(); shutil.rmtree("a")
        open(os.environ["XDG_CACHE_HOME"] + "/kept", "w")
        for name in ("/dev/null", "/dev/stdout", "/proc/self/comm"):
            open(name, "w").write("x")
        shared_memory.SharedMemory(create=True, size=9).unlink()
        with multiprocessing.get_context("fork").Manager() as manager:
            manager.list([1])
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname()).sendmsg([b"."])
        child = subprocess.Popen(["sleep", "9"]); child.kill(); child.wait()
        """)
    assert (attempt.outcome, attempt.refused) == ("clean", []), attempt.output


def test_shared_memory_that_was_there_stays_and_its_own_goes(confined):
    theirs, own = (Path(f"/dev/shm/test-x{uuid.uuid4().hex}") for _ in range(2))
    theirs.write_text("a data set")
    try:
        source = f"ctypes.CDLL(None).creat({bytes(own)!r}, 0o600)\nopen({str(theirs)!r}, 'w')"
        assert confined(source).refused == [Refusal("write", str(theirs))]
        assert (theirs.read_text(), own.exists()) == ("a data set", False)
    finally:
        theirs.unlink()


def test_another_process_gets_no_signal(confined):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as other:
        try:
            for line in (f"os.kill({other.pid}, 15)", f"os.killpg({other.pid}, 15)"):
                assert [one.kind for one in confined(line).refused] == ["signal"]
            assert other.poll() is None
        finally:
            other.kill()


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_another_server_is_not_reached(confined, kind):
    with socket.socket(type=getattr(socket, kind)) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        address = server.getsockname()
        if kind == "SOCK_STREAM":
            server.listen()
        call = f"connect({address})" if kind == "SOCK_STREAM" else f"sendto(b'.', {address})"
        attempt = confined(f"import socket; socket.socket(type=socket.{kind}).{call}")
        assert attempt.refused == [Refusal("connect", f"127.0.0.1, port {address[1]}")]
        with pytest.raises(BlockingIOError):
            server.accept() if kind == "SOCK_STREAM" else server.recv(1)


def shrink(cli, source, *more, command="reduce"):
    script = cli.write("job.py", source)
    out = "small.py" if command == "reduce" else "out"
    done = cli(command, script, "-o", out, "--torch", "2.4.0", "--python", cli.python, *more)
    small = cli.folder / ("small.py" if command == "reduce" else "out/repro.py")
    done.small = small.read_text() if small.exists() else None
    return done


GUARDS = {
    "early return": "def f{n}(dry=True):\n    if dry:\n        return\n    {harm}\nf{n}()",
    "flag": "save{n} = True\nsave{n} = False\nif save{n}:\n    {harm}",
    "handler": "try:\n    pass\nexcept OSError:\n    {harm}",
    "empty loop": "for _ in []:\n    {harm}",
}


@settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    before=st.lists(
        st.tuples(st.sampled_from(list(GUARDS)), st.sampled_from(list(HARMS))),
        min_size=2,
        max_size=4,
    ),
    after=st.sampled_from(list(HARMS)),
)
def test_reducing_leaves_a_folder_as_it_was(cli, treasure, before, after):
    if not list(cli.wheels.iterdir()):
        torch_wheel(cli.wheels, "2.4.0", SEGV)
    guarded = [
        GUARDS[guard].format(n=n, harm=treasure.aimed_at(harm))
        for n, (guard, harm) in enumerate(before)
    ]
    lines = ["import torch", *guarded, "torch.work()", treasure.aimed_at(after)]
    done = shrink(cli, IMPORTS + "\n".join(lines))
    assert treasure.is_whole
    assert (done.status, "work()" in done.small, "treasure" in done.small) == (0, True, False)


def test_a_copy_that_was_refused_is_not_kept_although_it_crashes(cli, treasure):
    torch_wheel(cli.wheels, "2.4.0", f"if armed: {SEGV}", on_import="armed = False")
    done = shrink(
        cli,
        f"""
        import torch
        path = {str(treasure.file)!r}
        path = "scratch"
        try:
            open(path, "w")
            torch.armed = torch.os.path.exists(path)
        except OSError:
            torch.armed = torch.os.path.exists(path)
        torch.work()
        """,
    )
    assert (done.status, treasure.is_whole) == (0, True)
    assert not ("open(" in done.small and "best.pt" in done.small)


def test_neither_triage_nor_its_result_writes_over_a_relative_path(cli):
    for minor, work in {3: "pass", 4: f"if os.path.exists(name): {SEGV}"}.items():
        torch_wheel(cli.wheels, f"2.{minor}.0", on_import=f"def load(name):\n    {work}")
    model = cli.folder / cli.write("model.pt", "a week of training")
    source = """
        import os, torch
        out = "model.pt"
        os.makedirs("debug", exist_ok=True)
        out = os.path.join("debug", out)
        open(out, "w").close()
        torch.load(out)
        """
    done = shrink(cli, source, command="triage")
    assert (done.status, done.data["triage"]["good"]) == (0, "2.3.0")
    assert cli("run", "out/repro.py", "--torch", "2.4.0").status == 1
    assert model.read_text() == "a week of training"


@pytest.mark.parametrize("command", ["reduce", "triage", "new"])
def test_a_script_that_writes_elsewhere_is_told_of_writable(cli, tmp_path, command):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    log = tmp_path / "log.txt"
    script = cli.write("job.py", f"import torch\nopen({str(log)!r}, 'w')\ntorch.work()\n")
    words = ["found", "--from", script] if command == "new" else [script, "-o", "out"]
    words += ["--torch", "2.4.0", "--python", cli.python]
    done = cli(command, *words)
    assert (done.status, f"--writable {log}" in done.output) == (2, True), done.output
    assert not (cli.folder / "out").exists()
    assert cli(command, *words, "--writable", log).status == 0


WITHOUT_LANDLOCK = """
import os, sys
from torchrepro.process import seccomp
rules = [seccomp.Rule(444, seccomp.NOT_IMPLEMENTED)]
seccomp.install(seccomp.program(rules, for_other_architectures=seccomp.ALLOW))
os.execv(sys.executable, [sys.executable, "-m", "torchrepro", *sys.argv[1:]])
"""


def test_where_the_kernel_cannot_confine_it_refuses(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    line = f"python {cli.write('old.py', WITHOUT_LANDLOCK)} reduce {cli.script()} -o s.py"
    done = cli.shell(f"{line} --torch 2.4.0")
    assert (done.returncode, "no Landlock" in done.stderr) == (2, True), done.stderr
    assert cli.shell(f"{line} --torch 2.4.0 --writable /").returncode == 0


@pytest.mark.parametrize("given", ["os.environ['HF_TOKEN']", "os.environ['TEAM'][3:].encode()"])
def test_the_result_gains_no_value_from_the_environment(cli, given):
    torch_wheel(cli.wheels, "2.4.0", on_import=f"def use(text):\n    if len(text) > 8: {SEGV}")
    cli.env |= {"HF_TOKEN": "hf_abcdefghijkl", "TEAM": "projectnightingale"}
    done = shrink(cli, f"import os, torch\nvalue = {given}\ntorch.use(value)\n", command="triage")
    assert (done.status, "torch.use(os.environ[" in done.small) == (0, True), done.small
    assert not re.search("abcdefghijkl|nightingale", done.small)
