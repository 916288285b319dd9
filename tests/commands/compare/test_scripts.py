"""The inputs that a script writes out are the recorded ones, to the bit."""

import math
import struct
import types

import hypothesis
from hypothesis import strategies

from torchrepro.commands.compare.scripts import CallScript, is_near

STATE = {"autocast": {}, "grad": True, "dtype": "torch.float32", "threads": 2, "mkldnn": True}
STATE |= {"deterministic": False, "precision": "highest"}
STATE |= dict.fromkeys(("flash_sdp_enabled", "mem_efficient_sdp_enabled", "math_sdp_enabled"), True)


def script_of(folder, data, count, **state):
    (folder / "digest").write_bytes(data)
    tensor = {"digest": "digest", "dtype": "torch.float32", "device": "cpu", "stride": [1]}
    tensor |= {"shape": [count], "stored_shape": [count], "requires_grad": False, "is_leaf": True}
    sample = {"tensors": [tensor], "statements": ["result = x0"], "checkpoint": None}
    return CallScript({**sample, "state": STATE | state}, folder, STATE).completes()


@hypothesis.settings(max_examples=50)
@hypothesis.given(strategies.lists(strategies.floats(width=32, allow_nan=False), max_size=9))
def test_a_small_input_is_written_out_exactly(tmp_path_factory, values):
    data = struct.pack(f"{len(values) + 1}f", *values, 0.1)
    script = script_of(tmp_path_factory.mktemp("tensors"), data, len(values) + 1)
    variables = {"torch": types.SimpleNamespace(tensor=list)}
    exec("\n".join(script.lines[1:]), variables)
    assert (struct.pack(f"{len(values) + 1}f", *variables["result"]), script.data) == (data, [])


def test_a_large_input_goes_beside_the_script_and_only_changed_switches_are_set(tmp_path):
    script = script_of(tmp_path, struct.pack("65f", *range(65)), 65, threads=1)
    assert (script.suffix, script.data) == (".bin", [tmp_path / "digest"])
    assert [line for line in script.lines if "set_" in line] == ["torch.set_num_threads(1)"]


@hypothesis.given(strategies.floats(width=32), strategies.floats(width=32))
def test_the_check_takes_the_baseline_and_refuses_the_candidate(before, after):
    allowed = 1e-6 * abs(before) + 1e-37 if math.isfinite(before) else 1
    hypothesis.assume(repr(before) != repr(after) and not abs(before - after) <= allowed * 1.1)
    test = is_near(repr(before), repr(after), allowed)
    assert (eval(test, {"found": before}), eval(test, {"found": after})) == (True, False)
