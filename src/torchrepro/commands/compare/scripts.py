"""The scripts that show a difference: each passes on the baseline, and fails on the candidate."""

import io
import math
import os
import shlex
import struct
import textwrap
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchrepro.core.privacy import shell
from torchrepro.engine.cases import Case
from torchrepro.inside.compare import program
from torchrepro.process.stacks import INSIDE

_MOST_WRITTEN_OUT = 64  # elements of one input
_FORMATS = {
    "torch.float64": "d",
    "torch.float32": "f",
    "torch.float16": "e",
    "torch.bool": "?",
    "torch.int64": "q",
    "torch.int32": "i",
    "torch.int16": "h",
    "torch.int8": "b",
    "torch.uint8": "B",
}
_READER = """\
def stored(start, end, dtype, shape):
    data = bytearray(pathlib.Path(__file__).with_suffix(".bin").read_bytes()[start:end])
    return torch.frombuffer(data, dtype=dtype).view(shape).clone()

"""


@dataclass
class Script:
    """Its text below the docstring, and what makes up the file beside it."""

    lines: list[str]
    suffix: str = ""
    data: list[Path | bytes] = field(default_factory=list)
    confirmations: int = 1  # how often it must have done as it says, for the difference to stand


class CallScript:
    """Makes scripts of one recorded call. `state` is that of a torch that has just started."""

    def __init__(self, sample: program.Sample, tensors: Path, state: Mapping[str, Any]) -> None:
        self._sample, self._tensors = sample, tensors
        self._files: list[Path] = []
        self._switches = program.switches(sample["state"], state)
        self._inputs = program.inputs(sample, self._values)
        self._seed = ["torch.manual_seed(0)"] if sample.get("has_drawn") else []
        self._backward = program.backward(sample, sample.get("differentiated", ()))

    def completes(self) -> Script:
        return self._script([*self._inputs, *self._call(), *self._backward])

    def is_silent(self, category: str) -> Script:
        watched = ["with warnings.catch_warnings(record=True) as warned:"]
        watched += _indented(['warnings.simplefilter("always")', *self._call()])
        check = f"assert all(one.category.__name__ != {category!r} for one in warned), warned[0]"
        return self._script([*self._inputs, *watched, check], "warnings")

    def gives(self, change: Mapping[str, Any]) -> Script:
        """`change` is what inside/compare/judging.py found."""
        backward = self._backward if program.aspect_of(change["part"]) == "gradient" else []
        return self._script([*self._inputs, *self._call(), *backward, *check_of(change)])

    def is_quick(self, limit: float) -> Script:
        """`limit` is in yardsticks, so that the script holds on a faster or slower machine."""
        timed = ["began = time.perf_counter()", *self._call(), *self._backward]
        return self._script(
            [
                "def seconds():",
                *_indented([*self._inputs, *timed, "return time.perf_counter() - began"]),
                "\n",
                'yardstick = min(timeit.repeat("sum(range(10**6))", number=1))',
                "took = min(seconds() for _ in range(10)) / yardstick",
                f'assert took < {limit:.3g}, f"it takes {{took:.3g}} yardsticks"',
            ],
            "time",
            "timeit",
        )

    def is_small(self, repeats: int, limit: float) -> Script:
        return self._script(
            [
                "def call():",
                *_indented([*self._inputs, *self._call(), *self._backward]),
                "\n",
                "def megabytes(name):",
                '    status = pathlib.Path("/proc/self/status").read_text()',
                '    return int(status.split(name + ":")[1].split()[0]) / 1e3',
                "\n",
                "call()",
                'pathlib.Path("/proc/self/clear_refs").write_text("5")  # the peak starts again',
                'held = megabytes("VmRSS")',
                f"for _ in range({repeats}):",
                "    call()",
                'needed = megabytes("VmHWM") - held',
                f'assert needed < {limit / 1e6:.1f}, f"it needs {{needed:.1f}} MB"',
            ],
            "pathlib",
        )

    def _call(self) -> list[str]:
        return [*self._seed, *program.call(self._sample)]

    def _script(self, lines: list[str], *modules: str) -> Script:
        script = Script([*self._switches, *lines], ".bin" if self._files else "", [*self._files])
        if self._files:
            script.lines[:0] = ["", *_READER.split("\n")]
        if self._sample["checkpoint"]:
            script.suffix, script.data = ".pt", [self._tensors / self._sample["checkpoint"]]
            script.lines.insert(0, 'checkpoint = pathlib.Path(__file__).with_suffix(".pt")')
        names = sorted({*modules, "pathlib"} if script.data else modules)
        script.lines[:0] = ["".join(f"import {name}\n" for name in names) + "import torch\n"]
        return script

    def _values(self, number: int) -> str:
        tensor = self._sample["tensors"][number]
        dtype, shape = tensor["dtype"], tensor["stored_shape"]
        is_default = dtype == self._sample["state"]["dtype"]
        typed = "" if is_default else f", dtype={dtype}"
        path = self._tensors / (tensor["digest"] or "blocks")
        if not (tensor["digest"] and math.prod(shape)) or not path.read_bytes().strip(b"\0"):
            return f"torch.zeros({shape}{typed})"
        if math.prod(shape) <= _MOST_WRITTEN_OUT and (
            written := _written(path.read_bytes(), dtype)
        ):
            view = "" if len(shape) == 1 else f".view({shape})"
            return f"torch.tensor([{written}]{typed}){view}"
        if path not in self._files:
            self._files.append(path)
        start = sum(file.stat().st_size for file in self._files[: self._files.index(path)])
        return f"stored({start}, {start + path.stat().st_size}, {dtype}, {shape})"


def check_of(change: Mapping[str, Any]) -> list[str]:
    """The lines that fail unless the part that changed is as it was before."""
    part, before = change["part"], change["before"]
    if "attribute" in change:
        found, test = part + change["attribute"], f"found == {_number(before)}"
        if change["attribute"] and change["after"] == "missing":
            found = f'getattr({part}, "{change["attribute"][1:]}", None)'
    else:
        found = f"{part}.flatten()[{change['position']}].item()"
        test = is_near(before, change["after"], change["allowed"])
    return [f"found = {found}", f'assert {test}, f"it is {{found}}"']


def _indented(lines: Sequence[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def _written(data: bytes, dtype: str) -> str | None:
    """The elements in as few digits as give the same bytes."""
    if dtype == "torch.bfloat16":  # the upper half of a float32
        data = b"".join(b"\0\0" + data[at : at + 2] for at in range(0, len(data), 2))
    code = "f" if dtype == "torch.bfloat16" else _FORMATS.get(dtype)
    if code is None:
        return None
    return ", ".join(shortest(value, code) for (value,) in struct.iter_unpack(code, data))


def shortest(value: Any, code: str) -> str:
    """`code` is that of its type in `struct`."""
    if not isinstance(value, float) or not math.isfinite(value) or abs(value) > 6e4:
        return _number(repr(value))
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return repr(next(x for x in rounded if struct.pack(code, x) == struct.pack(code, value)))


def _number(text: str) -> str:
    """From a number's repr to its source."""
    is_special = any(word in text for word in ("nan", "inf")) and text[:1] not in "'\""
    return f'{"complex" if "j" in text else "float"}("{text}")' if is_special else text


def is_near(before: str, after: str, allowed: float) -> str:
    """The test that `found` is the baseline's value, with room on both sides of the limit."""
    if "nan" in before:
        return "found != found"
    if not allowed or "inf" in before:
        return f"found == {_number(before)}"
    apart = abs(complex(before) - complex(after))
    limit = max(math.sqrt(allowed * apart), apart / 100) if math.isfinite(apart) else 100 * allowed
    return f"abs(found - {before}) <= {limit:.3g}"


def job_script(case: Case, check: Sequence[str], **settings: object) -> Script:
    """For what no single call shows. It runs the user's job again, as `run`."""
    target = case.target
    if target.command is not None:
        words = shlex.split(target.command)
        is_plain = shlex.split(shell.join(words, os.environ)) == words
        command = target.command if is_plain else shell.join(words, os.environ)
    elif target.suite is not None:
        command = "python -m pytest " + shell.join(shlex.split(target.suite), os.environ)
    elif target.notebook:
        command = 'python "$TORCHREPRO_COMPARE/notebook.py"'
    else:
        command = shell.join(["python", str(target.path)], os.environ)
    command = f"{command} {shell.join(case.arguments, os.environ)}".rstrip()
    given = {"command": command, "folder": str(target.folder or Path.cwd()), **settings}
    lines = [
        "import pathlib\nimport sys\n",
        'sys.path.append(str(pathlib.Path(__file__).with_suffix(".zip")))',
        "from _torchrepro_compare.rerun import Rerun\n",
        "run = Rerun(",
        *(f"    {name}={value!r}," for name, value in given.items() if value is not None),
        ")",
        *check,
    ]
    return Script(lines, ".zip", [_archive(target.notebook.script if target.notebook else None)])


def _archive(notebook: str | None) -> bytes:
    modules = sorted((INSIDE / "compare").glob("*.py"))
    files = {f"_torchrepro_compare/{path.name}": path.read_text("utf-8") for path in modules}
    files["sitecustomize.py"] = "import _torchrepro_compare.start\n"
    files |= {"notebook.py": notebook} if notebook else {}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
