"""From a call that goes wrong to a finding. tests/real has hunts on real builds."""

import ast
import math
from types import SimpleNamespace

import pytest
from hunted import SEEDS, call, tensor
from hypothesis import given, settings, strategies

from torchrepro.commands.compare.scripts import check_of
from torchrepro.commands.hunt.causes import Cause, Suspect, stem_of
from torchrepro.commands.hunt.findings import distinct, unconfirmed_in
from torchrepro.commands.hunt.references import add_reference
from torchrepro.commands.hunt.scripts import finding_of, script_of
from torchrepro.commands.hunt.shrinking import shrunk
from torchrepro.commands.hunt.symptoms import Bench, Symptom
from torchrepro.commands.hunt.undefined import is_defined, is_undefined, settles
from torchrepro.core.results.model import Attempt, NativeFrame, Stack
from torchrepro.inside.hunt.calls import tensors_of
from torchrepro.inside.hunt.mutations import call_at


def changed(part="result", before="1.0", after="0.0"):
    change = {"part": part, "position": 0, "before": before, "after": after, "allowed": 1e-6}
    change |= {"elements": 1, "size": 1, "is_random": False}
    aspect = "output" if part == "result" else "gradient"
    return Symptom("values", aspect, "", change, ["result"], has_drawn=True)


def script(suspect):
    return script_of(suspect, finding_of(suspect), "This fails on 2.")


@settings(max_examples=150)
@given(strategies.integers(0, 10**6), strategies.sampled_from(["", "inductor"]))
def test_any_call_gives_a_script_of_at_most_ten_lines(number, backend):
    raising = Symptom("raises", "raises", 'Error: "it" ends in \\', differentiated=["result"])
    for symptom in (changed(), raising):
        text = script(Suspect(call_at(SEEDS, 1, number), symptom, backend))
        assert len(text.splitlines()) <= 10
        assert ast.get_docstring(ast.parse(text)).endswith("This fails on 2.")


def test_a_script_reads_as_a_person_would_write_it():
    made = call(
        "torch.Tensor.clamp", tensor([2, 2], [0.0]), min=tensor([40], [0.10000000149011612, 2.0])
    )
    made["gradient"], made["arguments"][1][1]["learns"] = "summed", False
    assert script(Suspect(made, changed("gradients[0]"))).splitlines()[1:] == [
        "import torch",
        "x0 = torch.zeros([2, 2]).requires_grad_()",
        "x1 = torch.tensor([0.1, 2.0]).repeat(20)",
        "torch.manual_seed(0)",
        "result = x0.clamp(min=x1)",
        "gradients = torch.autograd.grad(result.sum(), [x0])",
        "found = gradients[0].flatten()[0].item()",
        'assert abs(found - 1.0) <= 0.01, f"it is {found}"',
    ]


def test_shrinking_keeps_only_what_the_failure_needs():
    def has_a_nan_in_a_tall_matrix(smaller):
        first = tensors_of(smaller)[0]
        rows, columns = [0, 0, *first["shape"]][-2:]
        return rows > columns and any(map(math.isnan, first["values"][: rows * columns]))

    first = tensor([1, 9, 4], [*[2.5] * 35, math.nan], "torch.float16", "transposed")
    large = call("torch.trace", first, tensor([9]), out=None) | {"threads": 3}
    small = shrunk(large, has_a_nan_in_a_tall_matrix, 60)
    ((_, only),) = small["arguments"]
    assert (only["shape"], only["dtype"], only["layout"]) == ([2, 1], "torch.float32", "dense")
    assert (small["threads"], small["gradient"]) == (1, "")


def test_shrinking_tries_nothing_once_its_time_is_over():
    assert shrunk(SEEDS[0], pytest.fail, 0) == SEEDS[0]


@pytest.mark.parametrize(
    "names",
    [
        ["torch.clamp", "torch.clamp_min", "torch.Tensor.clamp_", "torch.ops.aten.clamp.Tensor"],
        ["torch.nn.BatchNorm2d", "torch.native_batch_norm", "torch.nn.functional.batch_norm"],
        ["torch.special.bessel_j0", "torch.ops.aten.special_bessel_y1.default"],
        ["torch.linalg.det", "torch.ops.aten._linalg_det.default"],
        ["torch.fmin", "torch.fmax"],
    ],
)
def test_the_variants_of_a_function_share_a_stem(names):
    assert len({*map(stem_of, names)}) == 1 != len({*map(stem_of, [*names, "torch.trace"])})


def test_a_cause_is_shown_by_an_ordinary_call_of_its_own_function():
    odd, variant, own = (
        Suspect(call(function, tensor([3], [value])), changed())
        for function, value in [
            ("torch.clamp", math.inf),
            ("torch.clamp_min", 1),
            ("torch.clamp", 1),
        ]
    )
    cause = Cause("clamp", [odd, variant, own])
    assert sorted(cause.untried, key=cause.rank) == [own, variant, odd]
    assert cause.next_to_prove() is own


INDEX, PLAIN = "torch.int64", tensor([2], [1.0, 2.0])


@pytest.mark.parametrize(
    ("made", "symptom", "is_open"),
    [
        (call("torch.relu", tensor([1], [math.nan])), changed("gradients[0]"), True),
        (call("torch.relu", tensor([1], [math.nan])), changed(), False),
        (call("torch.log", PLAIN), changed("gradients[0]", "inf", "nan"), True),
        (call("torch.log", PLAIN), changed("gradients[0]", "1.0", "nan"), False),
        (call("torch.linalg.inv", tensor([1], [math.inf])), changed(), True),
        (call("torch.Tensor.char", tensor([1], [300.0])), changed(), True),
        (call("torch.Tensor.char", PLAIN), changed(), False),
        (call("torch.scatter", PLAIN, 0, tensor([2], [1, 1], INDEX), PLAIN), changed(), True),
        (call("torch.scatter", PLAIN, 0, tensor([2], [1, 0], INDEX), PLAIN), changed(), False),
        (call("torch.bucketize", PLAIN, tensor([2], [2.0, 1.0])), changed(), True),
        (call("torch.bucketize", tensor([2], [2.0, 1.0]), PLAIN), changed(), False),
        (call("torch.nn.CTCLoss", tensor([4, 3]), tensor([2], [1, 3], INDEX)), changed(), True),
        (call("torch.nn.CTCLoss", tensor([4, 3]), tensor([2], [1, 2], INDEX)), changed(), False),
        (call("torch.bitwise_left_shift", tensor([1], [1], INDEX), 70), changed(), True),
        (
            call("torch.fft.fft", tensor([7], [1], INDEX)),
            changed(before="0j", after="(3e-08+0j)"),
            True,
        ),
        (
            call("torch.erf", tensor([1], [1.0], "torch.float64")),
            changed(after="1.00000003"),
            False,
        ),
        (call("torch.fft.fft", PLAIN), changed(before="(inf+1j)", after="(inf+1.0000001j)"), True),
        (call("torch.mv", tensor([1, 4], [2.0**127])), changed(after="nan"), True),
        (call("torch.fmod", tensor([1], [2.0**-126])), changed(after="nan"), False),
        (call("torch.inverse", PLAIN), Symptom("raises", "raises", "_LinAlgError: singular"), True),
        (call("torch.empty_like", PLAIN), Symptom("crashes", "crashes", "SIGSEGV"), False),
    ],
)
def test_only_what_torch_leaves_open_is_undefined(made, symptom, is_open):
    assert is_undefined(made, symptom) is is_open


@pytest.mark.parametrize(
    ("before", "after", "nearby", "is_settled"),
    [
        ("0.0", "1.0", ["1.0", "1.0"], True),  # the gradient of det at 0
        ("2.0", "-5e7", ["2.0001", "1.9999"], True),
        ("2.0", "nan", ["2.0001", "1.9999"], True),
        ("99902.1", "-5.43e7", ["22849.7", "-14340.3"], False),  # pinverse of a singular matrix
        ("1.0", "-1.0", ["1.0", "-1.0"], False),
    ],
)
def test_a_factorisation_counts_only_if_one_result_holds_nearby(before, after, nearby, is_settled):
    assert settles(changed(before=before, after=after).change, nearby) is is_settled


@pytest.mark.parametrize(("lasts", "is_a_difference"), [(30, False), (math.inf, True)])
def test_a_crash_is_no_difference_if_repeats_kill_the_baseline(lasts, is_a_difference):
    def ask(step, items, *_):
        return [{"parts": {}} if count < lasts else {"died": 6} for count in range(len(items))]

    bench, crashes = Bench(SimpleNamespace(ask=ask), None), Symptom("crashes", "crashes", "SIGSEGV")
    assert is_defined(SEEDS[0], crashes, "", bench) is is_a_difference


@pytest.mark.parametrize(
    ("alpha", "references", "wrong"),
    [
        (2, ("1.0", "1.0"), "candidate"),
        (2, ("0.0", "0.0"), "baseline"),
        (2, ("1.0", "0.0"), None),
        (-(2**63), ("1.0", "1.0"), None),
    ],
)
def test_no_build_is_blamed_by_a_reference_that_may_share_the_fault(alpha, references, wrong):
    def lane(value):
        return SimpleNamespace(ask=lambda *_: [{"method": "float64", "value": value}])

    one = tensor([1], [1.0])
    suspect = Suspect(call("torch.rsub", one, one, alpha=alpha), changed())
    finding = finding_of(suspect)
    add_reference(finding, suspect, Bench(*map(lane, references)))
    assert finding.wrong == wrong


@pytest.mark.parametrize(
    "name", ["sort", "bucketize", "bitwise_left_shift", "int", "put", "ctc_loss"]
)
def test_a_call_that_has_lost_its_tensors_is_still_judged(name):
    made = call(f"torch.{name}", 1, {"source": "torch.int8"}, [2])
    assert not is_undefined(made, changed("gradients[0]"))


def test_another_error_of_a_function_that_was_reported_is_news():
    def cause(error):
        suspect = Suspect(SEEDS[0], Symptom("raises", "raises", f"RuntimeError: {error}"))
        return Cause("clamp", [suspect], {suspect.mark})

    old, again, other = map(cause, ["dim 1 is empty", "dim 2 is empty", "not implemented"])
    search = SimpleNamespace(unplaced=[], causes={1: again, 2: other})
    assert again.ids == other.ids == {"torch.clamp:raises"}
    assert [*unconfirmed_in(search, old.marks)] == other.untried


def crash(function, signal, place, library="libtorch_cpu.so", known=None):
    finding = finding_of(Suspect(call(function, PLAIN), Symptom("crashes", "crashes", signal)))
    finding.known = known
    stack = Stack(native=[NativeFrame(function=place, library=library)])
    failure = Attempt(outcome="crash", signal=signal, seconds=1, stacks=[stack])
    return SimpleNamespace(finding=finding, failure=failure)


@pytest.mark.parametrize(
    ("other", "findings"),
    [
        (crash("torch.nn.CTCLoss", "SIGSEGV", "ctc_loss_cpu"), 1),
        (crash("torch.nn.CTCLoss", "SIGSEGV", "malloc", "libc.so.6"), 1),
        (crash("torch.nn.CTCLoss", "SIGSEGV", "ctc_loss_cpu", known="ctc_loss_label"), 2),
        (crash("torch.nn.CTCLoss", "SIGFPE", "ctc_loss_cpu"), 2),
        (crash("torch.bincount", "SIGSEGV", "bincount_cpu"), 2),
    ],
)
def test_damage_to_the_heap_joins_a_new_segfault_of_the_same_function(other, findings):
    damage = crash("torch.nn.functional.ctc_loss", "SIGABRT", "free", "libc.so.6")
    assert len(distinct([damage, other])) == findings


def test_a_script_fails_by_its_own_assert_where_a_gradient_has_gone():
    change = {"part": "gradients[0]", "attribute": ".shape", "before": "(3,)", "after": "missing"}
    with pytest.raises(AssertionError, match="it is None"):
        exec("\n".join(check_of(change)), {"gradients": [None]})


def test_errors_are_one_symptom_if_only_their_particulars_differ():
    said = [
        "TypeError: argmin(): does not support 2 inputs of ComplexFloat",
        "RuntimeError: argmax(): does not support 3 inputs of BFloat16.",
        "RuntimeError: argmax(): expected a dimension",
    ]
    first, second, third = (Symptom("raises", "raises", one).gist for one in said)
    assert first == second != third
    flat, deep = (Symptom("raises", "raises", f"Error: output {s}") for s in ("W: 0", "D: 0 W: 1"))
    assert flat.gist == deep.gist
