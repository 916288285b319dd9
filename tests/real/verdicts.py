"""Runs in a build. Judges what one expression gives as if a candidate gave it for another."""

import sys
import tempfile

import torch

sys.path.insert(0, sys.argv[1])
from compare.judging import judge
from compare.making import Making
from compare.replay import make
from compare.state import state_of_torch
from compare.tensors import Store, describe

torch.manual_seed(0)
WIDE, TIED = torch.randn(40, 3000), torch.ones(4, 50)
SMALL, SQUARE = torch.randn(30, 30), torch.eye(8) + torch.randn(8, 8) / 9
MASKED = torch.cat([SMALL[:9], torch.full((21, 30), torch.finfo().min)])
LEAF = SMALL.clone().requires_grad_()
# Both are badly conditioned, and the last bits of all their numbers are 0.
WIDENED = (1 / (torch.arange(1.0, 7) + torch.arange(6)[:, None])).double()
WHOLE = torch.vander(torch.arange(1.0, 10)).double()
TRANSPOSED = "x0.inverse()", "x0.T.inverse().T"
OFF_GRADIENT = "x0.tanh().detach() + 1.001 * (x0.tanh() - x0.tanh().detach())"
NAN_ROW = "x0.exp().index_fill(0, torch.tensor([29]), float('nan'))"
OTHER_SEED = "torch.manual_seed(99) and "
# The input, the baseline's expression, the candidate's, and the verdict.
CASES = {
    "another order of a sum": (WIDE, "x0.sum(1)", "x0.flip(1).cumsum(1)[:, -1]", "same"),
    "another order of a product": (WIDE, "x0 @ x0.T", "(x0[:, None] * x0).sum(2)", "same"),
    "a sum that cancels": (WIDE, "(x0 - x0.mean()).sum() + 9", "x0.new_tensor(9)", "same"),
    "an exact 0": (TIED, "torch.fft.rfft(x0).real", "torch.fft.rfft(x0).real + 1e-7", "same"),
    "another way to a solution": (SQUARE, *TRANSPOSED, "same"),
    "the same, widened from float32": (WIDENED, *TRANSPOSED, "same"),
    "the same, of whole numbers": (WHOLE, *TRANSPOSED, "same"),
    "the same, in complex128": (WIDENED * (1 + 0.3j), *TRANSPOSED, "same"),
    "a solution off by 0.01%": (WIDENED, "x0.inverse()", "x0.inverse() * 1.0001", "result"),
    "float64 at a step": (TIED.double(), "x0.floor()", "x0.floor() - 0.001", "result"),
    "float64 at a tie": (TIED.double(), "x0.ge(1)", "x0.gt(1)", "result"),
    "bfloat16 rounded twice": (SMALL.bfloat16(), "x0.sigmoid()", "1 / (1 + (-x0).exp())", "same"),
    "another of equal elements": (TIED, "x0.argmax(1)", "x0.argmax(1) + 7", "same"),
    "off by 0.01%": (WIDE, "x0 @ x0.T", "x0 @ x0.T * 1.0001", "result"),
    "off beside a mask": (MASKED, "x0 + 1", "x0 + 1.001", "result"),
    "off beside masks that cancel": (MASKED.double(), "x0.diff()", "x0.diff() * 1.001", "result"),
    "off beside ties": (MASKED.double().clamp(-1e9), "x0.diff()", "x0.diff() + 1e-6", "result"),
    "bfloat16 off by a tenth": (SMALL.bfloat16(), "x0.sigmoid()", "x0.sigmoid() * 1.1", "result"),
    "float64 by way of float32": (
        SMALL.double(),
        "x0.exp()",
        "x0.exp().float().double()",
        "result",
    ),
    "a NaN in one row": (SMALL, "x0.exp()", NAN_ROW, "result"),
    "another dtype": (SMALL, "x0.exp()", "x0.exp().double()", "result.dtype"),
    "another shape": (SMALL, "x0.sum(1)", "x0.sum(1, keepdim=True)", "result.shape"),
    "a wrong index": (SMALL, "x0.argmax(1)", "x0.argmin(1)", "result"),
    "a wrong gradient": (LEAF, "x0.tanh()", OFF_GRADIENT, "gradients[0]"),
    "other draws": (SMALL, "x0.normal_()", OTHER_SEED + "x0.normal_()", "random"),
    "the same draws, scaled": (SMALL[0], "x0.normal_()", "x0.normal_(std=1.4)", "result"),
    "another distribution": (WIDE, "x0.normal_()", OTHER_SEED + "x0.uniform_()", "result"),
    "undefined values": (WIDE, "torch.empty_like(x0)", "x0 + 1", "not compared"),
}


def verdict(store, tensor, before, after):
    sample = {"tensors": [describe(tensor, store)], "checkpoint": None, "state": state_of_torch()}
    sample["function"] = "torch." + before.partition(".")[2].partition("(")[0]
    sample["statements"] = [f"result = {before}"]
    made = make(Making({**sample, "wants_gradient": tensor.requires_grad}, store), store)
    sample["differentiated"] = made["differentiated"]
    theirs = {**sample, "statements": [f"result = {after}"], "expected": made["parts"]}
    parts = make(Making(theirs, store), store)["parts"]
    judged = judge(Making(sample, store), parts, store) if parts else {}  # equal on some CPUs
    change = judged.get("change")
    if change is None:
        return "not compared" if "why" in judged else "same"
    return "random" if change.get("is_random") else change["part"] + change.get("attribute", "")


with tempfile.TemporaryDirectory() as folder:
    given = {name: verdict(Store(folder, 10**9), *case[:3]) for name, case in CASES.items()}
wrong = {name: given[name] for name, case in CASES.items() if given[name] != case[3]}
assert not wrong, wrong
