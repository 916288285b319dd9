"""A conda channel in a folder, with stand-ins for Python and torch, for the real installers."""

import hashlib
import io
import json
import os
import platform
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from standin import CLEAN, torch_files

from torchrepro.builds.conda.packages import SUBDIR

PYTHON = f"3.{sys.version_info.minor}"
SITE = f"lib/python{PYTHON}/site-packages"
_BUILD = f"py3{sys.version_info.minor}_0"


class Channel:
    def __init__(self, folder):
        self.folder, self.url, self.records = folder, folder.as_uri(), {}
        (folder / "noarch").mkdir(parents=True)
        (folder / "noarch/repodata.json").write_text('{"info": {"subdir": "noarch"}}')
        (folder / SUBDIR).mkdir()
        real = Path(sys.executable).resolve()
        # It is this Python, as a virtual environment.
        settings = f"home = {real.parent}\ninclude-system-site-packages = false\n"
        files = {"bin/python": real, "pyvenv.cfg": settings, f"{SITE}/README": "."}
        files["lib/python3.1"] = Path(f"python{PYTHON}")  # as in the real package
        self.add("python", platform.python_version(), files, build="0")
        self.add("pip", "1", {"share/pip": "conda adds pip to every Python"}, build="0")

    def add(self, name, version, files, depends=(), build=_BUILD):
        """A Path among the files is a link to it."""
        record = {"name": name, "version": version, "build": build, "build_number": 0}
        record |= {"depends": list(depends), "subdir": SUBDIR}
        paths = [
            {"_path": member, "path_type": "softlink" if isinstance(text, Path) else "hardlink"}
            | {"size_in_bytes": len(str(text))}
            for member, text in files.items()
        ]
        info = {
            "info/index.json": json.dumps(record),
            "info/files": "\n".join(files),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        }
        path = self.folder / SUBDIR / f"{name}-{version}-{build}.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, text in (info | files).items():
                entry = tarfile.TarInfo(member)
                if isinstance(text, Path):
                    entry.type, entry.linkname, text = tarfile.SYMTYPE, str(text), ""
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        content = path.read_bytes()
        hashes = {kind: hashlib.new(kind, content).hexdigest() for kind in ("sha256", "md5")}
        self.records[path.name] = record | hashes | {"size": len(content)}
        listing = {"info": {"subdir": SUBDIR}, "packages": self.records}
        (self.folder / SUBDIR / "repodata.json").write_text(json.dumps(listing))

    def library(self, name, version, depends=(), files=None, known_as=None, **keywords):
        module = known_as or name
        info = f"{module}-{version}.dist-info"
        contents = (files or {f"{module}.py": ""}) | {
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {module}\nVersion: {version}\n",
            f"{info}/INSTALLER": "conda\n",
        }
        contents[f"{info}/RECORD"] = "".join(f"{f},,\n" for f in [*contents, f"{info}/RECORD"])
        placed = {os.path.normpath(f"{SITE}/{member}"): text for member, text in contents.items()}
        self.add(name, version, placed, ["python", *depends], **keywords)

    def torch(self, version, work=CLEAN, depends=()):
        """Activating it sets FROM_TORCH."""
        script = {"../../../etc/conda/activate.d/torch.sh": f"export FROM_TORCH={version}\n"}
        files = torch_files(version, work) | script
        self.library("pytorch", version, depends, files, "torch", build=f"cpu_{_BUILD}")
        self.add("pytorch-cpu", version, {f"share/cpu-{version}": "."}, [f"pytorch {version}"])

    def conda_lock(self, *pins):
        """Lock Python and these, such as `pytorch-2.3.1`. JSON is YAML."""
        packages = [
            {
                **{key: record[key] for key in ("name", "version")},
                "manager": "conda",
                "platform": SUBDIR,
                "url": f"{self.url}/{SUBDIR}/{name}",
                "dependencies": dict(spec.partition(" ")[::2] for spec in record["depends"]),
                "hash": {"sha256": record["sha256"]},
            }
            for name, record in self.records.items()
            if name.startswith(("python-", *(f"{pin}-" for pin in pins)))
        ]
        metadata = {"platforms": [SUBDIR], "channels": [{"url": self.url}]}
        return json.dumps({"version": 1, "metadata": metadata, "package": packages}, indent=1)


def use_only(cli, program):
    """Give torchrepro a PATH with this one of micromamba, conda and pixi, or with none."""
    folder = cli.temp / f"only-{program}"
    folder.mkdir()
    if program and not shutil.which(program):
        pytest.skip(f"{program} is not on PATH, and only the real one shows what it accepts")
    for name in filter(None, (program, "git", "bash")):
        (folder / name).symlink_to(shutil.which(name))
    foreign = ("CONDA", "MAMBA", "PIXI", "XDG_")
    cli.env = {name: value for name, value in cli.env.items() if not name.startswith(foreign)}
    cli.env |= {"PATH": str(folder), "HOME": str(cli.temp)}
    # A channel's name leads to a folder, so that nothing can reach the network.
    alias = (cli.folder.parent / "channels").as_uri()
    (cli.temp / ".condarc").write_text(f"channel_alias: {alias}\nchannels: [conda-forge]\n")
