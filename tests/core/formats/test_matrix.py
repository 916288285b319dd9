"""Matrix files, as users save them and get them wrong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchrepro.commands.selection import matrix_requests
from torchrepro.core.errors import InputError
from torchrepro.core.formats.matrix import parse_matrix

MATRIX = (
    "profiles:\n  default:\n    - python: [3.10, 3.12]\n      torch: 2.10\n      backend: gloo\n"
)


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
