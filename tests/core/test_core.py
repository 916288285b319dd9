"""The pure parts: files that users write, versions, signatures and statistics."""

import datetime
import json
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from torchrepro.catalogue.selection import matrix_requests

from torchrepro.builds.index.wheels import Wheel
from torchrepro.core.decisions import statistics
from torchrepro.core.decisions.evidence import Evidence, contradictions
from torchrepro.core.errors import InputError
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.signatures import matches, signature_of
from torchrepro.core.failures.symbols import short_name
from torchrepro.core.formats.header import Signature, parse_script
from torchrepro.core.formats.matrix import parse_matrix, python_request
from torchrepro.core.formats.settings import parse_settings
from torchrepro.core.privacy.secrets import redact
from torchrepro.core.results.model import Attempt, Build, NativeFrame, Record, Stack
from torchrepro.core.text import printable
from torchrepro.core.versions import Range

MATRIX = (
    "profiles:\n  default:\n    - python: [3.10, 3.12]\n      torch: 2.10\n      backend: gloo\n"
)


def header(*lines):
    block = ["/// script", "[tool.torchrepro]", *lines, "///"]
    return parse_script("".join(f"# {line}\n" for line in block), "x.py").header


@pytest.mark.parametrize(
    "saved",
    [
        MATRIX,
        "\ufeff" + MATRIX.replace("\n", "\r\n"),
        MATRIX.upper(),
        MATRIX.replace("3.10", '"3.10"').replace("\n", "\n\n"),
        "profiles:\n  other: &a {torch: 2.10, backend: gloo}\n"
        "  default: {<<: *a, python: [3.10, 3.12]}",
    ],
)
def test_a_matrix_means_the_same_however_it_is_saved(tmp_path, saved):
    (tmp_path / "m.yaml").write_bytes(saved.encode())
    requests = matrix_requests(tmp_path / "m.yaml", "default")
    expected = [("3.10", "2.10", ("gloo",)), ("3.12", "2.10", ("gloo",))]
    assert [(r.python, r.torch, r.backends) for r in requests] == expected


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
WIDE = json.dumps({"profiles": {"p": {"torch": ["2.4"] * 101, "python": ["3.12"] * 100}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MATRIX.replace("torch", "troch"), r"default\[1\].*Did you mean torch"),
        (MATRIX.replace("gloo", "mpi"), "backend.*'gloo' or 'nccl'"),
        (MATRIX.replace("3.12]", "3.12"), "line 3"),
        (MATRIX + "      torch: 2.4\n", "duplicate key"),
        (MATRIX.replace("2.10", "2.3, 2.4"), "is not a torch"),
        ("", "empty"),
        (BOMB, "more than 10,000 cells"),
        ("a: &a [*a]", "more than 10,000 cells"),
        (WIDE, "more than 10,000 cells"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_matrix_names_the_place_and_the_fix(text, message):
    with pytest.raises(InputError, match=f"(?s)m.yaml.*{message}"):
        parse_matrix(text, "m.yaml")


@given(st.text("profiles:- \n[]{}&*a3.1,torch'\"!?<", max_size=60))
def test_any_text_is_a_matrix_or_an_input_error(text):
    try:
        assert isinstance(parse_matrix(text, "m.yaml").profiles, dict)
    except InputError as error:
        assert str(error).startswith("m.yaml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("affected = [{fixed = 2.10}]", "in quotes"),
        ('affected = [{introduced = "2.4", fixed = "2.3"}]', "must come before"),
        ("timout = 3", "Did you mean timeout"),
        ("timeout = ", "line 4"),
        ('signatures = [{outcome = "exception"}]', "any typo would match"),
        ('signatures = [{outcome = "crash", message = "("}]', "not a regular expression"),
    ],
)
def test_a_bad_header_names_the_place_and_the_fix(line, message):
    with pytest.raises(InputError, match=f"x.py.*{message}"):
        header("unconfirmed = true", line)


@pytest.mark.parametrize(
    ("torch", "expected"),
    [
        ("2.1.2", False),
        ("2.2.0.post100", True),
        ("2.3.1+cu121", True),
        ("2.3.0.dev20240101", True),
        ("2.2.0.dev20231001", None),
        ("2.4.0.dev20240501", None),
        ("2.4.0a0+git1234567", None),
        ("2.4.0", False),
    ],
)
def test_ranges_are_half_open_and_unsure_of_a_nightly_at_an_end(torch, expected):
    entry = Range(introduced="2.2.0", fixed="2.4.0", python=">=3.12")
    assert entry.covers(Version(torch), "3.12.1") is expected
    assert entry.covers(Version(torch), "3.11.7") is False


def test_a_waiver_as_typed():
    text = '[[tool.torchrepro.waivers]]\nRepro = "A"\nreason = "r"\ntorch = "2.13"\n'
    text += 'expires = "2027-06-30"'
    (waiver,) = parse_settings(text, "pyproject.toml").waivers
    assert waiver.applies_to("a", "gloo", "2.13.1+cpu")
    assert not waiver.applies_to("a", "gloo", "2.14.0")
    assert not waiver.has_expired(datetime.date(2027, 6, 30))
    assert waiver.has_expired(datetime.date(2027, 7, 1))
    with pytest.raises(InputError, match="reason is missing"):
        parse_settings(text.replace('reason = "r"', ""), "pyproject.toml")


def crash(*functions):
    native = [NativeFrame(function=name, library="libtorch_cpu.so") for name in functions]
    attempt = Attempt(outcome="crash", signal="SIGSEGV", phase="run", stacks=[Stack(native=native)])
    attempt.signature = signature_of(attempt)
    return attempt


def test_signatures_survive_another_build_but_not_another_fault():
    plain = crash("c10d::Store::get(std::string const&)", "caller()")
    inlined = crash("void at::helper<float>(int) [clone .isra.0]", "c10d::Store::get[abi:cxx11]()")
    assert is_same_failure(plain, inlined, Sameness.ANY_BUILD)
    assert not is_same_failure(
        plain, crash("at::native::add(at::Tensor const&)"), Sameness.ANY_BUILD
    )
    assert short_name("__strlen_avx2") == short_name("__strlen_evex") == "strlen"


def test_frames_count_against_a_match_only_where_a_stack_was_had():
    accepted = Signature(outcome="crash", signal="segv", native="Store::get")
    assert matches(accepted, crash("c10d::Store::get()"))
    assert not matches(accepted, crash("at::native::add()"))
    assert matches(accepted, crash())


def test_evidence_contradicts_a_wrong_header():
    claimed = header('affected = [{fixed = "2.5.0"}]', 'signatures = {outcome = "hang"}')
    common = {"python": "3.12", "platform": "x"}
    records = [
        Record(torch="2.4.0", attempts=3, **common),
        Record(torch="2.5.0", missing_api=True, **common),
    ]
    assert len(contradictions(claimed, Evidence(records=records))) == 3
    records.append(Record(torch="2.6.0", attempts=1, failures=1, **common))
    assert "2.6.0 on 3.12 fails, outside `affected`" in contradictions(
        claimed, Evidence(records=records)
    )


def test_known_figures():
    assert [statistics.attempts_for(rate, 0.95) for rate in (0.5, 0.1, 0.05, 0.01)] == [
        5,
        29,
        59,
        299,
    ]
    assert statistics.lower_bound(10, 20) == pytest.approx(0.302, abs=0.001)
    assert statistics.chance_of_excess(3, 3, 0, 3) == pytest.approx(0.05)


@given(st.floats(0.005, 0.999), st.floats(0.5, 0.9999))
def test_sized_attempts_rule_out_their_rate(rate, confidence):
    attempts = statistics.attempts_for(rate, confidence)
    assert statistics.rate_ruled_out(attempts, confidence) <= rate + 1e-6


def test_the_gate_blocks_for_a_reason():
    simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/simulate_gate.py"))
    for rate in (0.02, 0.2, 0.5):
        assert simulation["gates_that_fail"](rate, 100)[0] <= 1
    assert simulation["caught"](0, 0.2, 200) >= 190


@given(st.text())
def test_printable_text_has_no_control_characters(text):
    assert not any(ord(c) < 32 and c not in "\n\t" for c in printable(text))


def test_redaction():
    text = "https://me:p@ss@host/simple --hf-token abc https://host/x?X-Amz-Signature=f00&a=1"
    expected = "https://***@host/simple --hf-token *** https://host/x?X-Amz-Signature=***&a=1"
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("tag", "pythons"),
    [
        ("cp314-cp314", ["3.14"]),
        ("cp314-cp314t", ["3.14t"]),
        ("cp314-abi3", ["3.14", "3.15"]),
        ("py3-none", ["3.13", "3.14", "3.14t", "3.15"]),
    ],
)
def test_a_free_threaded_python_takes_its_own_wheels(tag, pythons):
    wheel = Wheel(f"torch-2.16.0-{tag}-any.whl")
    assert list(filter(wheel.supports, ["3.13", "3.14", "3.14t", "3.15"])) == pythons


def test_a_free_threaded_python_is_its_own_build():
    assert python_request("Python3.14t") == Build(python="3.14.2t").python_minor == "3.14t"
    assert Range(python=">=3.14").covers_python("3.14.2t")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ('# /// script\n# dependencies = ["a b"]\n# ///', "is not a requirement"),
        ('# /// script\n# requires-python = "new"\n# ///', "is not a range"),
        ("# /// script\nimport torch", "never ends"),
        ("# [tool.torchrepro]", "between `# /// script`"),
        ("# /// script\n# [tool.torchrepro]\n# ///", "or `unconfirmed = true`"),
    ],
)
def test_a_bad_script_block_says_why(block, message):
    with pytest.raises(InputError, match=message):
        parse_script(block, "x.py")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('signatures = [{outcome = "crash", signal = "TERM"}]', "use SIGSEGV"),
        ("parameters.n = {min = 2, max = 1}", "must not be above"),
        ('affected = [{version = "2.4.0", fixed = "2.5.0"}]', "give either"),
        ('affected = [{fixed = "soon"}]', "is not a version"),
    ],
)
def test_a_header_that_contradicts_itself_says_where(line, message):
    with pytest.raises(InputError, match=message):
        header("unconfirmed = true", line)


def test_the_nearest_clean_release_is_the_next_one_or_else_the_last_before():
    claimed = header('affected = [{introduced = "2.4.0", fixed = "2.6.0"}]', "unconfirmed = true")
    clean = [Record(torch=v, python="3.12", platform="x", attempts=1) for v in ("2.3.0", "2.6.0")]
    assert Evidence(records=clean).nearest_clean(claimed, "2.4.0", "3.12") == "2.6.0"
    assert Evidence(records=clean[:1]).nearest_clean(claimed, "2.4.0", "3.12") == "2.3.0"
