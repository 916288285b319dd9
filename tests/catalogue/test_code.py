"""`--code` and `rank`: what a project's source can meet, and which names a release lacks."""

import json
import re
from pathlib import Path

import pytest
from codebase import usage_of
from hypothesis import given, strategies
from name_table import table_of
from names_of_build import refusal_of
from packaging.version import Version
from standin import SEGV, torch_wheel

from torchrepro.catalogue.code import name_table
from torchrepro.catalogue.targets import DATA, catalogue
from torchrepro.core.usage.names import NameTable
from torchrepro.core.versions import last_patches

PLAIN = """
import torch
from torch import nn

model = nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model(torch.ones(2)).sum().backward()
optimizer.step()
"""


def check(cli, torch, *more):
    done = cli("check", torch, "--python", "3.12", "--code", "src", *more)
    done.check = done.data and done.data["check"]
    return done


@pytest.mark.parametrize(
    ("source", "outright", "guarded"),
    [
        ("import torch\ntorch.jit.script(f)", [2], []),
        ("import torch as t\n@t.jit.script\ndef f(): pass", [2], []),
        ("from torch import jit as j\nj.script(f)", [2], []),
        ("import torch.jit as j\nj.script(f)", [2], []),
        ("from torch.jit import (\n ignore,\n script as s)\ns(f)", [3, 4], []),
        ("from torch.jit import *\nscript(f)", [2], []),
        ("import torch\nj = torch.jit\nj.script(f)", [3], []),
        ("def f():\n import torch\n return torch.jit.script", [3], []),
        ("import torch\nif hasattr(torch.jit, 'script'): torch.jit.script(f)", [], [2]),
        ("try: from torch.jit import script\nexcept ImportError: pass\nscript(f)", [], [1, 3]),
        ("import torch\ntry: torch.jit.script(f)\nexcept Exception: pass", [2], []),
        ("import torch\nif conversion: torch.jit.script(f)", [2], []),
        ("try: from torch import jit\nexcept ImportError: pass\njit.script(f)", [3], []),
        ("import torch\n'torch.jit.script'  # torch.jit.script", [], []),
        ("import other as torch\ntorch.jit.script(f)", [], []),
        ("from .torch import jit\njit.script(f)", [], []),
        ("from torch.jit import *\ndef script(): pass\nscript()", [], []),
        ("import torch\ntorch.jit.script = mine", [], []),
    ],
)
def test_a_missing_name_is_followed_through_aliases(source, outright, guarded):
    found = usage_of(source).missing(name_table(), Version("2.16.0"))
    expected = [[f"a.py:{line}" for line in lines] for lines in (outright, guarded)]
    assert [one.get("torch.jit.script", []) for one in found] == expected


@pytest.mark.parametrize("repro", catalogue(), ids=lambda repro: repro.id)
def test_a_repro_meets_its_own_triggers_and_a_plain_model_does_not(repro):
    assert repro.header.triggers
    assert usage_of(repro.path.read_text()).places_of(repro.header.triggers, "3.12")
    assert not usage_of(PLAIN).places_of(repro.header.triggers)


def test_check_exits_1_only_for_what_the_code_can_meet(cli):
    cli.write("src/model.py", PLAIN)
    plain = check(cli, "2.4.0")
    assert (plain.status, plain.check["relevant"], plain.check["missing_api"]) == (0, {}, {})
    assert plain.check["affected"]
    assert "no proof" in plain.output
    cli.write("src/compat.py", "from torch import jit, profiler")
    cli.write("src/use.py", "from .compat import jit, profiler\nprofiler.profile()\njit.script(f)")
    old, new = check(cli, "2.4.0"), check(cli, "2.16.0")
    assert (old.status, old.check["relevant"]) == (1, {"nested_profilers": ["src/use.py:2"]})
    assert (new.status, new.check["missing_api"]) == (1, {"torch.jit.script": ["src/use.py:3"]})
    assert "src/use.py:3  jit.script(f)" in new.output
    waiver = "waivers = [{repro = 'nested_*', reason = 'x'}]"
    cli.write("pyproject.toml", f"[tool.torchrepro]\ncode = ['src']\n{waiver}")
    assert cli("check", "2.4.0", "--python", "3.12").status == 0


def test_what_was_not_read_is_named(cli):
    cli.write("src/ok.py", "import lightning")
    cli.write("src/broken.py", "x = 1\nprint 'old'")
    cli.write("src/broken.ipynb", "{}")
    (cli.folder / "src/binary.py").write_bytes(b"\xff\xfe\0")
    (cli.folder / "src/saved.py").write_bytes(b"\xef\xbb\xbfimport torch\r\ntorch.jit.script\r\n")
    cli.write("src/env/pyvenv.cfg", ""), cli.write("src/env/theirs.py", "print 'old'")
    done = check(cli, "2.16.0")
    assert sorted(done.data["code"]["unread"]) == [
        "src/binary.py",
        "src/broken.ipynb",
        "src/broken.py",
    ]
    assert done.check["missing_api"] == {"torch.jit.script": ["src/saved.py:2"]}
    for said in ("3 files could not be read", "src/broken.py: line 2", "through lightning"):
        assert said in done.output
    assert "not on record" in check(cli, "1.12.1").output
    for path in ("src/broken.py", "nowhere"):
        assert cli("check", "2.4.0", "--code", path).status == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("new.py", "type X = int\nsyntax of a Python to come"),
        ("try.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": "def ("}]})),
    ],
)
def test_code_that_was_not_read_cannot_pass_and_a_finding_outranks_that(cli, name, text):
    cli.write("src/ok.py", "import os"), cli.write(f"src/{name}", text)
    assert check(cli, "2.16.0").status == 2
    ranked = cli("rank", ">=2.15", "--code", "src")
    assert (ranked.status, f"src/{name}" in ranked.data["errors"][0]) == (2, True)
    cli.write("src/old.py", "import torch\ntorch.jit.script")
    assert check(cli, "2.16.0").status == 1


def test_a_linked_folder_is_read_once_and_an_empty_one_is_named(cli):
    cli.write("src/ok.py", ""), cli.write("lib/old.py", "import torch\ntorch.jit.script")
    for link, to in {"src/lib": "../lib", "src/twice": "../lib", "lib/up": ".."}.items():
        (cli.folder / link).symlink_to(to)
    assert check(cli, "2.16.0").check["missing_api"] == {"torch.jit.script": ["src/lib/old.py:2"]}
    cli.write("docs/a.md", "")
    assert cli("check", "2.16.0", "--code", "src/ok.py", "--code", "docs").status == 2


def test_a_notebook_is_read_by_the_lines_of_its_file(cli):
    sources = [
        "%%bash\nls | wc",
        "!pip install x\n%time y = 1\nimport torch",
        "z\ntorch.jit.script",
    ]
    cells = [{"cell_type": "code", "source": s.splitlines(keepends=True)} for s in sources]
    text = json.dumps({"cells": [{"cell_type": "markdown", "source": "z"}, *cells]}, indent=1)
    cli.write("src/try.ipynb", text)
    line = text[: text.index("torch.jit.script")].count("\n") + 1
    done = check(cli, "2.16.0")
    assert done.check["missing_api"] == {"torch.jit.script": [f"src/try.ipynb:{line}"]}
    assert done.data["code"]["unread"] == {}


def test_the_table_has_every_minor_release_from_1_13_on():
    releases = map(Version, json.loads((DATA / "evidence" / "releases.json").read_text()))
    assert name_table().releases == [str(v) for v in last_patches(releases) if v >= Version("1.13")]


@given(strategies.lists(strategies.sets(strategies.sampled_from("abc")), min_size=1, max_size=12))
def test_the_table_says_what_the_listings_said(members):
    listings = {f"2.{n}.1": {"torch": dict.fromkeys(one, True)} for n, one in enumerate(members)}
    table = NameTable.model_validate_json(table_of(listings))
    for release, listing in listings.items():
        for name in set().union(*members):
            missing = table.missing_part(f"torch.{name}.inner", Version(release))
            assert missing == (None if name in listing["torch"] else f"torch.{name}")


def test_rank_puts_a_release_that_lacks_a_name_last(cli):
    cli.write("src/use.py", "import torch\ntorch.jit.script(f)\ntorch.profiler.profile()")
    done = cli("rank", ">=2.4,<2.17", "--code", "src")
    releases = done.data["rank"]["releases"]
    assert (done.status, releases[0]["missing_api"], releases[0]["relevant"]) == (0, {}, {})
    lacking = [bool(release["missing_api"]) for release in releases]
    assert any(lacking)
    assert lacking == sorted(lacking)
    assert "nested_profilers" in next(r for r in releases if r["torch"] == "2.4.0")["relevant"]
    assert not cli.cache.exists()


def test_rank_never_counts_unknown_as_clean(cli):
    cli.repro('area = "ours"', 'affected = [{fixed = "2.5.0"}]')
    records = [
        {"torch": torch, "python": "3.12", "platform": "x", "failures": failures, "attempts": 3}
        for torch, failures in {"2.4.1": 3, "2.5.0": 0}.items()
    ]
    cli.write("evidence/bug.json", json.dumps({"format": 1, "records": records}))
    cli.write("pyproject.toml", '[tool.torchrepro]\nscripts = "repros"\nareas = ["ours"]\n')
    releases = cli("rank", ">=2.4.1,<=2.5.1").data["rank"]["releases"]
    assert [(r["torch"], r["affected"], r["unknown"]) for r in releases] == [
        ("2.5.0", [], []),
        ("2.4.1", ["bug"], []),
        ("2.5.1", [], ["bug"]),
    ]


@pytest.mark.parametrize("arguments", [["newest"], [">=99"], ["2.4", "--python", "3.14"]])
def test_rank_refuses_a_range_without_releases(cli, arguments):
    assert cli("rank", *arguments).status == 2


def test_in_a_gate_relevance_orders_and_never_waives(cli):
    torch_wheel(cli.wheels, "2.15.0"), torch_wheel(cli.wheels, "2.16.0", SEGV)
    for name in ("a_unused", "b_used"):
        cli.repro('affected = [{introduced = "2.16.0"}]', f'triggers = "torch.{name}"', name=name)
    cli.write("src/use.py", "import torch\ntorch.b_used()\ntorch.jit.script(f)")
    sides = ("--from", "2.15.0", "--to", "2.16.0", "--min-rate", "1")
    done = cli("gate", "repros", *sides, "--code", "src")
    gate = done.data["gate"]
    assert (done.status, gate["new"]) == (1, ["b_used", "a_unused"])
    assert [finding["relevant"] for finding in gate["findings"]] == [["src/use.py:2"], []]
    assert gate["missing_api"] == {"torch.jit.script": ["src/use.py:3"]}


def test_the_crash_that_the_benchmark_buries_is_flagged():
    source = (Path(__file__).parents[2] / "benchmarks" / "buried_crash.py").read_text()
    usage = usage_of(source)
    met = [repro.id for repro in catalogue() if usage.places_of(repro.header.triggers)]
    assert met == ["embedding_bag_empty_offsets"]


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("torch.qr(a)", {"torch.qr": ["a.py:2"]}),
        ("from torch import qr", {}),
        ("try: from torch import qr\nexcept ImportError: pass\nqr(a)", {"torch.qr": ["a.py:4"]}),
        ("if torch.__version__ < '1.9': torch.qr(a)", {}),
        ("a = torch.eye(3)\na.qr()", {"torch.Tensor.qr": ["a.py:3"]}),
        ("operator.qr(), torch.linalg.qr(a)", {}),
    ],
)
def test_a_stub_is_missing_where_it_is_called(code, lines):
    usage = usage_of(f"import torch\n{code}")
    assert usage.missing(name_table(), Version("2.16.0"))[0] == lines
    assert usage.missing(name_table(), Version("2.8.0"))[0] == {}


def test_a_function_that_only_raises_is_a_stub_if_it_says_that_it_is_gone():
    def eig(matrix):
        """Its docstring."""
        raise RuntimeError(f"torch.eig of {matrix} is removed: see torch.lu, or torch.linalg.eig.")

    def abstract():
        raise NotImplementedError("a subclass does this")

    def picky(matrix):
        if matrix:
            return matrix
        raise RuntimeError("empty matrices are no longer supported")

    found = {one.__name__: refusal_of(one) or True for one in (eig, abstract, picky, len)}
    listings = {"2.0.1": {"torch": dict.fromkeys(found, True)}, "2.1.2": {"torch": found}}
    stubs = NameTable.model_validate_json(table_of(listings)).stubs
    assert stubs == {"torch.eig": ("2.1", "torch.linalg.eig")}


def test_check_from_counts_only_what_the_upgrade_brings(cli):
    cli.write("src/old.py", "import torch\ntorch.linalg.lstsq(a, b)\ntorch.symeig(a)")
    same = check(cli, "2.16.0", "--from", "2.8.0")
    assert (same.status, same.check["relevant"], same.check["missing_api"]) == (0, {}, {})
    assert "lstsq_with_nan" in set(same.check["persisting"]) - set(same.check["affected"])
    assert "pow_bool_base_backward" in same.check["fixed"]
    cli.write("src/new.py", "import torch\nfor _ in steps:\n h = h.sin(); h.register_hook(f)")
    cli.write("src/gone.py", "import torch\nq = torch.qr(a)[0]")
    done = check(cli, "2.16.0", "--from", "2.8.0")
    assert (done.status, done.check["missing_api"]) == (1, {"torch.qr": ["src/gone.py:2"]})
    assert done.check["relevant"] == {"free_deep_graph_with_hooks": ["src/new.py:3"]}
    for said in ("src/gone.py:2  q = torch.qr(a)[0]", "Use instead: torch.linalg.qr"):
        assert said in done.output


def test_check_from_takes_one_python_and_never_passes_what_it_cannot_tell(cli):
    done = cli("check", "2.16.0", "--from", "2.15.0")
    answer = done.data["check"]
    assert (done.status, answer["affected"]) == (0, [])
    assert answer["baseline"]["python"] == answer["build"]["python"]
    # torch.compile refuses Python 3.12 on 2.3.1, so nobody knows what it did there.
    cli.write("src/a.py", "import torch\ntorch.compile(model)")
    done = check(cli, "2.4.0", "--from", "2.3.1")
    assert (done.status, done.check["relevant"]) == (2, {})
    assert "compile_int_modulo_zero" in done.check["unknown"]
    assert cli("check", "2.4.0", "--from-python", "3.11").status == 2


def test_check_puts_a_valid_program_before_a_mistake_and_names_the_fix(cli):
    calls = ["torch.nn.CTCLoss()", "torch.linalg.lstsq(a, b)", "dcp.async_save(state)"]
    cli.write("src/a.py", "\n".join(["import torch, torch.distributed.checkpoint as dcp", *calls]))
    said = check(cli, "2.6.0").output
    order = ["PROBABLY MEET", calls[2], "CAN MEET", "Fixed in: ", calls[1], "MISTAKE", calls[0]]
    assert re.search(".*".join(map(re.escape, order)), said, re.S)
    assert re.search("Fixed in: +2.7.0", said)


def test_rank_weighs_a_valid_program_over_a_mistake_and_says_what_sets_each_release_back(cli):
    kinds = {"mistake": ("user-error = true", "2.5.0"), "valid": ("race = false", "2.4.1")}
    for name, (kind, failing) in kinds.items():
        lines = ('area = "ours"', 'triggers = "torch.work()"', 'workaround = "Rest"', kind)
        cli.repro(*lines, f'affected = [{{version = "{failing}"}}]', name=name)
        records = [
            {"torch": torch, "python": "3.12", "platform": "x", "attempts": 1}
            | {"failures": int(torch == failing)}
            for torch in ("2.4.0", "2.4.1", "2.5.0")
        ]
        cli.write(f"evidence/{name}.json", json.dumps({"records": records}))
    cli.write("pyproject.toml", '[tool.torchrepro]\nscripts = "repros"\nareas = ["ours"]\n')
    cli.write("src/a.py", "import torch\ntorch.work()")
    releases = cli("rank", ">=2.4,<=2.5.0", "--code", "src").data["rank"]["releases"]
    assert [(one["torch"], one["reason"]) for one in releases] == [
        ("2.4.0", "your code was not seen to meet a failure"),
        ("2.5.0", "your code can meet mistake"),
        ("2.4.1", "your code can meet valid"),
    ]
    said = cli("rank", "==2.4.1", "--code", "src").output
    assert re.search(r"src/a.py:2  torch.work\(\)\n +Workaround: Rest", said)


def test_a_quoted_line_shows_no_credential_and_moves_no_cursor(cli):
    token = "hf_" + "a1B2" * 9
    calls = [f"lstsq(load(token='{token}'), '\x1b[2J')", f"lstsq({'a, ' * 33} '{token}')"]
    cli.write("src/a.py", "\n".join(["from torch.linalg import lstsq", *calls]))
    done = check(cli, "2.16.0")
    assert "src/a.py:2  lstsq(load(token=" in done.output
    assert token[:7] not in done.output + json.dumps(done.data)
    assert "\x1b" not in done.output
