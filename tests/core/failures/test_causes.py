"""Which failures share a cause, and which names of torch they point to."""

import pytest
from stories import crash, raised

from torchrepro.core.failures.causes import cause_of
from torchrepro.core.failures.names import offered_instead, suspected_name

ONE, OTHER = "/p/test_a.py:4 test_one f()", "/p/test_b.py:9 test_other f()"
OURS = "/p/lib.py:3 step return x @ w"
CLOSE = "SITE/torch/testing/_comparison.py:1600 assert_close raise error"
LOOKUP = "SITE/torch/__init__.py:3492 __getattr__ raise AttributeError("
LIBRARY = "SITE/peft/layer.py:80 forward return x @ w"
RERAISE = "SITE/torch/_utils.py:700 reraise raise exception"
LACKS = "AttributeError: module 'torch' has no attribute '{}'"
IN_WORKER = """KeyError: Caught KeyError in DataLoader worker process {0}.
Original Traceback (most recent call last):
  File "/p/data.py", line {1}, in __getitem__
    return rows[n]
           ~~~~^^^
KeyError: {0}
"""


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("RuntimeError: size 3 is bad", OURS, ONE), ("RuntimeError: size 40 is bad", OURS, OTHER)),
        (("TypeError: no", LIBRARY, ONE), ("TypeError: no", LIBRARY, OTHER)),
        (("AssertionError: assert a", OURS, ONE), ("AssertionError: other words", OURS, OTHER)),
        (("RuntimeError: not for 'Half'", ONE), ("RuntimeError: not for 'Bool'", OTHER)),
        ((LACKS.format("x"), LOOKUP, ONE), (LACKS.format("x"), LOOKUP, OURS, OTHER)),
        ((IN_WORKER.format(0, 7), RERAISE, ONE), (IN_WORKER.format(1, 7), RERAISE, OTHER)),
    ],
)
def test_one_cause(one, other):
    assert cause_of(raised(*one)) == cause_of(raised(*other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("AssertionError: not close", CLOSE, ONE), ("AssertionError: not close", CLOSE, OTHER)),
        (("RuntimeError: bad size", OURS, ONE), ("RuntimeError: no kernel", OURS, ONE)),
        (("RuntimeError: no", OURS, ONE), ("TypeError: no", OURS, ONE)),
        (("IndexError: out of range", ONE), ("IndexError: out of range", OTHER)),
        ((LACKS.format("x"), LOOKUP, ONE), (LACKS.format("y"), LOOKUP, ONE)),
        ((IN_WORKER.format(0, 7), RERAISE, ONE), (IN_WORKER.format(0, 8), RERAISE, ONE)),
        (
            ("OSError: no", "/env/lib/python3.12/os.py:9 makedirs mkdir(name)", ONE),
            ("OSError: no", "/env/lib/python3.12/os.py:9 makedirs mkdir(name)", OTHER),
        ),
    ],
)
def test_two_causes(one, other):
    assert cause_of(raised(*one)) != cause_of(raised(*other))


def test_a_crash_goes_by_its_native_place():
    assert cause_of(crash("at::add", "at::one")) == cause_of(crash("at::add", "at::other"))
    assert cause_of(crash("at::mul")).label == "SIGSEGV in at::mul"


def test_a_label_outlasts_values_and_moved_lines():
    here = raised("RuntimeError: size 3 is bad", OURS, ONE)
    moved = raised("RuntimeError: size 4 is bad", OURS.replace(":3", ":30"), ONE)
    assert cause_of(here).label == cause_of(moved).label
    assert cause_of(here).label == "RuntimeError in step of lib.py: size * is bad"


@pytest.mark.parametrize(
    ("message", "frame", "name"),
    [
        (LACKS.format("qr"), LOOKUP, "torch.qr"),
        ("AttributeError: 'Tensor' object has no attribute 'qr'", ONE, "torch.Tensor.qr"),
        (
            "AttributeError: '_OpNamespace' 'aten' object has no attribute 'x'",
            ONE,
            "torch.ops.aten.x",
        ),
        ("AttributeError: torch._dynamo.config.x does not exist", ONE, "torch._dynamo.config.x"),
        (
            "AttributeError: <module 'torch.a' from 'b'> does not have the attribute 'c'",
            ONE,
            "torch.a.c",
        ),
        ("ImportError: cannot import name 'x' from 'torch.onnx' (/a.py)", ONE, "torch.onnx.x"),
        ("ModuleNotFoundError: No module named 'torch._six'", ONE, "torch._six"),
        (
            "AssertionError: \n + where False = hasattr(<module 'torch.a' from 'b'>, 'c')",
            ONE,
            "torch.a.c",
        ),
        ("AssertionError", '/p/a.py:1 f assert hasattr(torch.a, "c")', "torch.a.c"),
        ("RuntimeError: x", "SITE/torch/_linalg_utils.py:1 _symeig raise E(", "torch.symeig"),
        ("RuntimeError: x", "SITE/torch/_tensor.py:1 eig raise E(", "torch.Tensor.eig"),
        ("RuntimeError: x", "SITE/torch/onnx/__init__.py:1 old raise E(", "torch.onnx.old"),
        ("RuntimeError: x", "SITE/torch/functional.py:1 norm return _VF.norm(x)", None),
        ("RuntimeError: x", "/p/lib.py:1 qr raise E(", None),
        ("AttributeError: module 'torchvision' has no attribute 'x'", ONE, None),
        ("ModuleNotFoundError: No module named 'torch'", ONE, None),
    ],
)
def test_the_name_that_a_failure_points_to(message, frame, name):
    assert suspected_name(raised(message, frame)) == name


@pytest.mark.parametrize(
    ("message", "offered"),
    [
        ("`torch.old` gave way in favor of `torch.a.new`. See `torch.b`.", ["torch.a.new"]),
        ("Removed.\nPlease use the `torch.a.new` function instead.", ["torch.a.new"]),
        (
            "x = torch.old() is replaced with:\nx = torch.a()\nor replaced by torch.b.",
            ["torch.a", "torch.b"],
        ),
        ("Do not use torch.old any more.", []),
    ],
)
def test_what_is_offered_instead(message, offered):
    assert offered_instead(raised(f"RuntimeError: {message}", ONE), "torch.old") == offered
