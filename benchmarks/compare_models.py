"""`compare` on public models: `compare_models.py upgrade|itself|faults|speed [NAME...]`.

upgrade  each job in jobs/ from 2.8.0 to 2.16.0: the share of calls compared, and the differences
itself   each job from 2.8.0 to 2.8.0 five times, every other time with all cores kept busy
faults   one function at a time is patched in a copy of 2.8.0: is it found, at the right line?
speed    the time, memory and disk that `compare` takes, beside the two plain runs
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

JOBS = {path.stem: path for path in sorted((Path(__file__).parent / "jobs").glob("*.py"))}
PACKAGES = ["--python", "3.12", "--with", "transformers", "--with", "timm"]
UNTIMED = ["--timing-runs", "0"]
PATCHING = """
import os, sys, time, torch, torch.nn.functional as F

kept, callers = [], set()


def note_caller():
    frame = sys._getframe(2)
    while frame and "/torch/" in frame.f_code.co_filename:
        frame = frame.f_back
    line = frame and f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
    if line not in callers:
        callers.add(line)
        with open(os.environ["CALLERS"], "a") as file:
            print(line, file=file)


def patch(owner, name, fault):
    original = getattr(owner, name)

    def patched(*arguments, **keywords):
        note_caller()
        return fault(lambda: original(*arguments, **keywords))

    patched.__name__ = name
    setattr(owner, name, patched)


def default(function, name, value):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(names[-len(function.__defaults__) :], function.__defaults__))
    function.__defaults__ = tuple({**defaults, name: value}.values())


def off(call):
    return call() * 1.001


def wrong_gradient(call):
    result = call()
    return result.detach() + 1.01 * (result - result.detach())


def nan_row(call):
    result = call().clone()
    result[(-1,) * (result.dim() - 1)] = float("nan")
    return result


def slow(call):
    with torch.no_grad():
        call(), call()
    return call()


def leak(call):
    result = call()
    kept.append(result.detach().clone())
    return result
"""
# The job with its argument, and the patch. One that changes a default names a word of its line.
FAULTS = [
    ("resnet_train", "patch(F, 'conv2d', off)"),
    ("resnet_train", "patch(F, 'cross_entropy', off)"),
    ("resnet_train", "patch(F, 'adaptive_avg_pool2d', off)"),
    ("minilm_embed", "patch(F, 'layer_norm', off)"),
    ("minilm_embed", "patch(F, 'normalize', off)"),
    ("gpt2_train", "patch(torch, 'tanh', off)"),
    ("whisper_decode", "patch(F, 'conv1d', off)"),
    ("resnet_train", "patch(F, 'batch_norm', wrong_gradient)"),
    ("resnet_train", "patch(F, 'max_pool2d', wrong_gradient)"),
    ("resnet_train", "patch(F, 'linear', wrong_gradient)"),
    ("resnet_train", "patch(F, 'relu', wrong_gradient)"),
    ("gpt2_train", "patch(torch, 'pow', wrong_gradient)"),
    ("gpt2_train", "patch(F, 'layer_norm', wrong_gradient)"),
    ("minilm_embed", "patch(F, 'scaled_dot_product_attention', nan_row)"),
    ("minilm_embed", "patch(F, 'embedding', nan_row)"),
    ("minilm_embed", "patch(F, 'gelu', nan_row)"),
    ("resnet_train", "patch(F, 'max_pool2d', nan_row)"),
    ("whisper_decode", "patch(torch, 'stft', nan_row)"),
    ("resnet_train", "default(torch.optim.SGD.__init__, 'dampening', 0.1)  # optimizer"),
    ("resnet_train", "default(torch.optim.SGD.__init__, 'weight_decay', 1e-4)  # optimizer"),
    ("gpt2_train", "default(torch.optim.AdamW.__init__, 'eps', 1e-6)  # optimizer"),
    ("resnet_train", "default(torch.nn.init.kaiming_uniform_, 'mode', 'fan_out')  # nn.Linear"),
    ("resnet_train", "default(torch.nn.init.kaiming_normal_, 'mode', 'fan_in'); "
     "patch(torch.nn.init, 'calculate_gain', lambda call: call() * 1.1)  # kaiming_normal_"),
    ("resnet_train", "default(torch.nn.BatchNorm2d.__init__, 'momentum', 0.01)  # norm_layer"),
    ("resnet_train 20", "patch(F, 'conv2d', slow)"),
    ("minilm_embed 200", "patch(F, 'linear', slow)"),
    ("whisper_decode", "patch(F, 'linear', slow)"),
    ("resnet_train 25", "patch(F, 'conv2d', leak)"),
    ("resnet_train 25", "patch(F, 'batch_norm', leak)"),
    ("minilm_embed 300", "patch(F, 'gelu', leak)"),
]  # fmt: skip


def torchrepro(*words):
    return [sys.executable, "-m", "torchrepro", *map(str, words)]


def compare(folder, job, *flags):
    name, *arguments = job.split()
    shutil.copy(JOBS[name], folder)
    command = torchrepro("compare", JOBS[name].name, *flags, "-o", "out", "--json", "-")
    done = subprocess.run([*command, "--", *arguments], cwd=folder, capture_output=True, text=True)
    if not done.stdout or done.returncode == 2:
        print(done.stderr[-3000:])
    return done.returncode, json.loads(done.stdout or "{}").get("compare", {"differences": []})


def build_of(torch):
    """The folder of the build that has the jobs' packages."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefix.py").write_text("import sys, torch; print(sys.prefix)")
        command = torchrepro("run", "prefix.py", "--torch", torch, *PACKAGES, "--json", "-")
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return Path(json.loads(done.stdout)["results"][0]["attempts"][0]["output"].split()[-1])


def upgrade(folder, names):
    pythons = [build_of(torch) / "bin/python" for torch in ("2.8.0", "2.16.0")]
    for job in names or JOBS:
        _, found = compare(folder, job, "--from", "2.8.0", "--to", "2.16.0", *PACKAGES)
        print(job, found["calls"], [(one["function"], one["why"]) for one in found["not_compared"]])
        for one in found["differences"]:
            ran = [
                subprocess.run([p, one["script"]], cwd=folder, capture_output=True) for p in pythons
            ]
            print(" ", one["id"], one["summary"], "exits", [run.returncode for run in ran])


@contextlib.contextmanager
def busy_cores(count):
    burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
            burner.wait()


def itself(folder, names):
    for number, job in enumerate(names or [job for job in JOBS for _ in range(5)]):
        with busy_cores(os.cpu_count() if number % 2 else 0):
            status, found = compare(folder, job, "--from", "2.8.0", "--to", "2.8.0", *PACKAGES)
        pairs = [one["time"]["pairs"] for one in found.get("jobs", ())]
        print(job, "busy" if number % 2 else "", f"exit {status}", pairs, found["differences"])


def faults(folder, names):
    original, copy = build_of("2.8.0"), folder / "copy"
    shutil.copytree(original, copy, symlinks=True, copy_function=os.link)
    torch = next(copy.glob("lib/*/site-packages/torch"))
    source = (torch / "__init__.py").read_text()
    (torch / "__init__.py").unlink()  # it is the original's file too
    (torch / "__init__.py").write_text(f"{source}\nfrom torch import _fault\n")
    callers = Path(os.environ.setdefault("CALLERS", str(folder / "callers")))
    for number in map(int, names) if names else range(len(FAULTS)):
        job, fault = FAULTS[number]
        (torch / "_fault.py").write_text(f"{PATCHING}\n{fault}\n")
        callers.write_text("")
        timing = [] if "slow" in fault or "leak" in fault else UNTIMED
        _, found = compare(folder, job, "--from", original, "--to", copy, *timing)
        word, lines = fault.partition("# ")[2], callers.read_text().split()
        right = [
            one["id"]
            for one in found["differences"]
            for place, text in one["sources"].items()
            if (word in text if word else Path(place).name in lines)
        ]
        print(
            number, fault, "found" if right else "MISSED", [d["id"] for d in found["differences"]]
        )


def measured(command, folder):
    """Its time, and the most memory that one of its processes had."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, *(one.memory_info().rss for one in [process, *process.children(True)]))
        time.sleep(0.05)
    return time.perf_counter() - began, peak


def speed(folder, names):
    name, steps = names or ("resnet_train", 150)
    pythons = [build_of(torch) / "bin/python" for torch in ("2.8.0", "2.16.0")]
    plain = [measured([python, JOBS[name], str(steps)], folder) for python in pythons]
    flags = ["--from", "2.8.0", "--to", "2.16.0", *PACKAGES, *UNTIMED]
    ours = measured(
        torchrepro("compare", JOBS[name], *flags, "--json", "long.json", "--", steps), folder
    )
    seconds, peak = sum(one[0] for one in plain), max(one[1] for one in plain)
    print(
        f"time: {ours[0] / seconds:.2f} times ({ours[0]:.0f} s against {seconds:.0f} s); target 3"
    )
    print(
        f"memory: {ours[1] / peak:.2f} times ({ours[1] / 1e6:.0f} MB, {peak / 1e6:.0f}); target 1.5"
    )
    long = json.loads((folder / "long.json").read_text())["compare"]
    _, short = compare(folder, f"{name} {int(steps) // 10}", *flags)
    sizes = [found["jobs"][0]["recorded_bytes"] / 1e6 for found in (long, short)]
    print(f"disk: {sizes[0]:.1f} MB, and {sizes[1]:.1f} MB for a tenth of the steps")


if __name__ == "__main__":
    work = {one.__name__: one for one in (upgrade, itself, faults, speed)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        work(Path(scratch), sys.argv[2:])
