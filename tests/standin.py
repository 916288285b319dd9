"""Stand-in torch wheels and a loopback index laid out like PyTorch's, for the harness only."""

import base64
import hashlib
import http.server
import io
import os
import tarfile
import threading
import zipfile
from pathlib import Path
from urllib.parse import quote, unquote

# What torch.work() does.
CLEAN = "pass"
SEGV = "ctypes.CDLL(None).strlen(None)"
ABORT = "ctypes.CDLL(None).abort()"
RAISE = "raise RuntimeError('the stand-in refuses')"


def every(nth, body=SEGV):
    """A flaky failure without chance: it comes on each nth call in an environment."""
    return f"if calls() % {nth} == 0: {body}"


_TORCH = """
import ctypes, os, sys, time, types
__version__ = {version!r}
version = types.SimpleNamespace(git_version={commit!r})
imported_in = os.getpid()
def calls():
    with open(os.path.join(sys.prefix, "calls"), "a") as tally:
        tally.write(".")
        return tally.tell()
{on_import}
"""


_BACKEND = """
import importlib.metadata, os, standin
def build_wheel(folder, config_settings=None, metadata_directory=None):
    built = {found.name: found.version for found in importlib.metadata.distributions()}
    built |= {"FLAVOUR": os.environ.get("FLAVOUR"), **(config_settings or {})}
    return standin.wheel(folder, NAME, VERSION, {f"{NAME}.py": f"built = {built}"}, REQUIRES).name
"""


def commit_of(version):
    return hashlib.sha1(version.encode()).hexdigest()


def sha256_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def wheel(folder, name, version, files=None, requires=(), tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    contents = {
        **(files or {f"{name}/__init__.py": f"__version__ = {version!r}\n"}),
        f"{info}/METADATA": "\n".join(metadata + [f"Requires-Dist: {r}" for r in requires]) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{name}-{version}-{tag}.whl")
    record = [f"{info}/RECORD,,"]
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in contents.items():
            data = content if isinstance(content, bytes) else content.encode()
            archive.writestr(member, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{member},sha256={digest},{len(data)}")
        archive.writestr(f"{info}/RECORD", "\n".join(record) + "\n")
    return path


def source_archive(folder, name, version, requires=(), has_metadata=True):
    """A package without a wheel. Its module's `built` says what its build was given."""
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]\n',
        "backend.py": f"NAME, VERSION, REQUIRES = {name!r}, {version!r}, {requires!r}\n{_BACKEND}",
        "standin.py": Path(__file__).read_text(),
    }
    if has_metadata:
        lines = [f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}"]
        files["PKG-INFO"] = "\n".join(lines + [f"Requires-Dist: {r}" for r in requires]) + "\n"
    with tarfile.open(Path(folder, f"{name}-{version}.tar.gz"), "w:gz") as archive:
        for member, text in files.items():
            info = tarfile.TarInfo(f"{name}-{version}/{member}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))


def torch_files(version, work=CLEAN, on_import=""):
    """With work=None, this torch lacks the API."""
    source = _TORCH.format(version=version, commit=commit_of(version), on_import=on_import)
    return {"torch/__init__.py": source + (f"def work():\n    {work}\n" if work else "")}


def torch_wheel(folder, version, work=CLEAN, *, on_import="", megabytes=0, more=(), **keywords):
    files = torch_files(version, work, on_import)
    if megabytes:
        files["torch/lib.bin"] = os.urandom(megabytes * 1_000_000)
    return wheel(folder, "torch", version, files | dict(more), **keywords)


class Index:
    """Serves FOLDER/PATH/*.whl as the index /PATH, with root-relative links and no hashes."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.requests = []
        self.lists_hashes = False
        self.login = None  # "user:password"
        self.intercept = lambda handler: False  # true if it has answered
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def downloads(self):
        """The wheels that were fetched whole."""
        return [
            path.rpartition("/")[2]
            for method, path, ranged in self.requests
            if method == "GET" and path.endswith(".whl") and not ranged
        ]

    def _content(self, path):
        if path.endswith((".whl", ".tar.gz")):
            file = self.folder / path.lstrip("/")
            return file.read_bytes() if file.is_file() else None
        index, _, project = path.strip("/").rpartition("/")
        wheels = sorted((self.folder / index).glob(f"{project.replace('-', '_')}-*"))
        if path.endswith(".html"):  # one page of links, as for --find-links
            wheels = sorted((self.folder / index).glob("*.whl"))
        links = [f'<a href="/{index}/{quote(w.name)}{self._hash(w)}">{w.name}</a>' for w in wheels]
        return "\n".join(links).encode() or None

    def _hash(self, wheel):
        return f"#sha256={sha256_of(wheel)}" if self.lists_hashes else ""

    def _handler(self):
        index = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                path, wanted = unquote(self.path), self.headers.get("Range")
                index.requests.append((self.command, path, bool(wanted)))
                if index.intercept(self):
                    return None
                token = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
                if token and self.headers.get("Authorization") != token:
                    return self.answer(401)
                content = index._content(path)
                if content is None:
                    return self.answer(403 if path.startswith("/whl") else 404)
                if not wanted:
                    return self.answer(200, content)
                start, end = (int(n) for n in wanted.removeprefix("bytes=").split("-"))
                span = f"bytes {start}-{min(end, len(content) - 1)}/{len(content)}"
                return self.answer(206, content[start : end + 1], {"Content-Range": span})

            do_HEAD = do_POST = do_GET

            def answer(self, status, body=b"", headers=None):
                self.send_response(status)
                usual = {"Content-Type": "text/html", "Accept-Ranges": "bytes"}
                for name, value in {
                    **usual,
                    "Content-Length": len(body),
                    **(headers or {}),
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)
                return True

            def log_message(self, *_):
                pass

        return Handler
