"""Does `compare` name changes that are known between releases? `compare_changes.py [NAME...]`

Each is buried in a training job. It must be reported with its kind and its line, and nothing else
may block. All of it takes about 15 minutes on two cores, and four builds.
"""

import json
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

JOB = """\
import argparse
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv1d(4, 8, 3, padding=1)
        self.norm = nn.LayerNorm(16)
        self.memory = nn.LSTM(16, 12, batch_first=True)
        self.head = nn.Linear(12, 3)

    def forward(self, x):
        x = self.norm(F.gelu(self.convolution(x)))
        x, _ = self.memory(x)
        return self.head(x.mean(1))


{before}
inputs = torch.randn(64, 4, 16)
labels = (inputs.sum((1, 2)) > 0).long()
net = Net()
extra = nn.Parameter(torch.zeros(5, 1))
optimizer = torch.optim.AdamW([*net.parameters(), extra], lr=0.01)
for step in range(12):
    rows = slice(step % 4 * 16, step % 4 * 16 + 16)
    loss = F.cross_entropy(net(inputs[rows]), labels[rows])
{inside}
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    optimizer.step()

with torch.no_grad():
    right = (net(inputs).argmax(1) == labels).float().mean()
print("accuracy", round(right.item(), 2))
"""
COMPILED = """\
class Schedule:
    scale = 1.0


@torch.compile(backend="eager")
def scaled(x):
    Schedule.scale += 1
    return x * Schedule.scale
"""
HALF_NORM = """\
norm = nn.BatchNorm2d(4).half()
images = (torch.randn(64, 4, 48, 48) + 3).half().to(memory_format=torch.channels_last)
"""
NEW, MIDDLE, OLD = ("2.8.0", "2.16.0"), ("2.4.0", "2.8.0"), ("2.3.1", "2.8.0")
# The builds, the kind, the lines inside the loop with the one to be named marked, and any others.
CHANGES = {
    "clamp": (NEW, "values", "loss = loss - extra.clamp(min=0).sum()  # here"),
    "trace": (NEW, "values", "loss = loss + torch.trace(extra)  # here"),
    "cholesky_solve": (
        NEW,
        "values",
        "u = torch.eye(5) * 2 + (extra @ extra.T + 0.1).triu()\n"
        "loss = loss + torch.cholesky_solve(torch.ones(5, 2), u, upper=True).sum()  # here",
    ),
    "det": (NEW, "values", "loss = loss + torch.linalg.det(extra[:1])  # here"),
    "cov": (
        NEW,
        "raises",
        "spread = torch.cov(pair, correction=0, aweights=torch.ones(1))  # here",
        "pair = torch.tensor([[1.0], [2.0]], requires_grad=True)",
    ),
    "compiled": (NEW, "diverges", "loss = scaled(loss)  # here", COMPILED),
    "sinh": (
        NEW,
        "slower",
        "for _ in range(20):\n    wave = field.sinh()  # here",
        "field = torch.randn(2_000_000)",
    ),
    "exponential_slow": (
        MIDDLE,
        "slower",
        "for _ in range(5):\n    waits.exponential_()  # here",
        "waits = torch.empty(2_000_000)",
    ),
    "exponential_seeded": (
        MIDDLE,
        "random",
        "loss = loss * torch.empty(9).exponential_().mean()  # here",
    ),
    "dropout": (
        MIDDLE,
        "random",
        "loss = loss + F.dropout(extra.expand(5, 40) + 1).mean()  # here",
    ),
    "multinomial": (
        MIDDLE,
        "random",
        "loss = loss + extra[torch.multinomial(torch.ones(5), 3)].sum()  # here",
    ),
    "ldexp": (
        MIDDLE,
        "values",
        "big = torch.ldexp(torch.ones(1, dtype=torch.float64), torch.tensor([step * 20]))  # here",
    ),
    "attention": (
        MIDDLE,
        "values",
        "seen = torch.ones(4, 4, dtype=torch.bool)\nseen[0] = step < 9\nq = inputs[rows, None]\n"
        "attended = F.scaled_dot_product_attention(q, q, q, attn_mask=seen)  # here",
    ),
    "checkpoint": (
        MIDDLE,
        "checkpoint",
        'state = {"net": net.state_dict(), "arguments": argparse.Namespace(lr=0.01)}\n'
        'torch.save(state, "last.pt")  # here',
    ),
    "half_batch_norm": (
        OLD,
        "values",
        "if step == 3:\n    normed = norm(images.requires_grad_())  # here\n"
        "    normed.float().square().mean().backward()",
        HALF_NORM,
    ),
}


def is_named(name, builds, kind, inside, before=""):
    source = JOB.format(before=before, inside=textwrap.indent(inside, "    "))
    line = source[: source.index("# here")].count("\n") + 1
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(source)
        command = [sys.executable, "-m", "torchrepro", "compare", "job.py", "--json", "-"]
        command += ["--from", builds[0], "--to", builds[1], "--python", "3.12"]
        command += [] if kind == "slower" else ["--timing-runs", "0"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    differences = json.loads(done.stdout or "{}").get("compare", {}).get("differences", [])
    right = [one for one in differences if one["kind"] == kind and f"job.py:{line}" in one["where"]]
    others = [one for one in differences if one["kind"] not in ("random", "warning")]
    is_right = bool(right) and all(one in right for one in others)
    print(f"{name}: {'named' if is_right else 'MISSED'}:", [one["id"] for one in differences])
    if not is_right:
        print(done.stderr)
    return is_right


if __name__ == "__main__":
    named = [is_named(name, *CHANGES[name]) for name in sys.argv[1:] or CHANGES]
    print(f"{sum(named)} of {len(named)}")
