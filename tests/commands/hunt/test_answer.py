"""How a hunt is asked for, judged and shown."""

import datetime

import junitparser
import pytest
from standin import torch_wheel

from torchrepro.commands.hunt.answer import HuntAnswer
from torchrepro.commands.hunt.functions import chosen
from torchrepro.commands.hunt.model import Finding, Hunt
from torchrepro.commands.hunt.request import HuntRequest
from torchrepro.commands.hunt.work import reported_by
from torchrepro.core.errors import InputError
from torchrepro.core.usage.notebooks import script_cell
from torchrepro.core.usage.project import Usage

NAMES = {
    "torch.clamp": ["torch.clamp", "torch.clip", ".clamp", ".clamp_"],
    "torch.linalg.det": ["torch.linalg.det", "torch.det"],
    "torch.nn.functional.relu": ["torch.nn.functional.relu"],
    "torch.nn.Linear": ["torch.nn.Linear"],
}


def finding(kind="values", **more):
    return Finding(
        id="torch.mm:output", kind=kind, function="torch.mm", where=[], summary="<img>", **more
    )


@pytest.mark.parametrize(
    ("hunt", "more", "status"),
    [
        (Hunt(valid=9), {}, 0),
        (Hunt(valid=0, calls=9), {}, 2),
        (Hunt(valid=9), {"complete": False}, 2),
        (Hunt(valid=9, differences=[finding()]), {}, 1),
        (Hunt(valid=9, differences=[finding(unusual=["an empty tensor"])]), {"complete": False}, 1),
        (Hunt(valid=9, differences=[finding(known="bug"), finding(waived=True)]), {}, 0),
        (Hunt(valid=9, differences=[finding("random")], unconfirmed=[finding("random")]), {}, 0),
        (Hunt(valid=9, unconfirmed=[finding("crashes")]), {}, 2),
        (Hunt(valid=9, unconfirmed=[finding(waived=True)]), {}, 0),
        (Hunt(valid=9, not_reached=["torch.mm"]), {}, 2),
        (Hunt(valid=9, not_reached=["torch.mm"], differences=[finding()]), {}, 1),
        (Hunt(valid=9, not_tried=["torch.mm"], lone_crashes=["torch.mv:crashes"]), {}, 0),
    ],
)
def test_a_new_finding_exits_1_and_a_doubt_exits_2(hunt, more, status):
    answer = HuntAnswer(hunt=hunt, **more)
    suites = junitparser.JUnitXml.fromstring(answer.render("junit").encode())
    assert (answer.exit_status, bool(suites.failures + suites.errors)) == (status, bool(status))
    assert "<img>" not in answer.render("html")
    assert HuntAnswer.model_validate_json(answer.render("json")) == answer


@pytest.mark.parametrize(
    ("globs", "functions"),
    [
        (["torch.linalg.*", "CLIP"], ["torch.linalg.det", "torch.clamp"]),
        (["relu", "Tensor.clamp_"], ["torch.nn.functional.relu", "torch.clamp"]),
        (["det", "Linear"], ["torch.linalg.det", "torch.nn.Linear"]),
        ([], [*NAMES]),
    ],
)
def test_a_function_is_chosen_by_any_of_its_names(globs, functions):
    assert [*chosen(NAMES, globs, None)] == functions


def test_code_chooses_the_functions_that_it_calls_and_gives_its_lines():
    usage = Usage()
    source = "from torch import nn, det\nnn.Linear(1, 2)\nx.clamp_(0)\nprint(det)\n"
    usage.add("job.py", "job", [script_cell(source)])
    assert chosen(NAMES, [], usage) == {
        "torch.clamp": ["job.py:3"],
        "torch.nn.Linear": ["job.py:2"],
    }
    with pytest.raises(InputError, match="it calls none"):
        chosen(NAMES, ["relu"], usage)
    with pytest.raises(InputError, match=r"no samples of torch\.clam\b.*torch\.clamp"):
        chosen(NAMES, ["torch.clam"], None)


@pytest.mark.parametrize(
    "given",
    [{}, {"from_": "2.8.0"}, {"torch": "2.8.0", "to": "2.9"}, {"torch": "2.8.0", "from_": "2.9"}],
)
def test_it_takes_one_build_or_two(given):
    with pytest.raises(InputError, match="--torch"):
        HuntRequest.of(given).check()


def test_what_was_reported_is_forgotten_once_it_has_long_not_been_seen(tmp_path):
    days = {f"f{ago}:output": datetime.date.today() - datetime.timedelta(ago) for ago in (2, 40)}
    HuntAnswer(hunt=Hunt(reported=days)).save("json", tmp_path / "hunt.json")
    assert [*reported_by(tmp_path / "hunt.json")] == ["f2:output"]


def test_a_build_in_which_no_call_can_be_made_is_no_pass(cli):
    torch_wheel(cli.wheels, "2.4.0")
    finished = cli("hunt", "--torch", "2.4.0", "--python", cli.python)
    assert (finished.status, finished.data["hunt"]["valid"]) == (2, 0)
    assert "calls cannot be made on 2.4.0" in finished.output
