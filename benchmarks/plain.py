"""Whether each repro fails without torchrepro: `plain.py [ID...]`.

Each is run as `python ID.py` on a build where a failure is on record, until it ends as one of its
signatures says. Few builds are chosen that cover them all. It exits 1 if a repro never did.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchrepro import api
from torchrepro.catalogue.targets import catalogue

MOST_RUNS = 20


def interpreter_of(release, python, packages=()):
    with tempfile.TemporaryDirectory() as folder:
        where = Path(folder, "where.py")
        where.write_text("import sys, torch; print(sys.executable)")
        (result,) = api.run(where, torch=release, python=python, with_=packages).results
    if not result.attempts:
        raise SystemExit(result.summary)
    return result.attempts[0].output.split()[-1]


def plain_run(interpreter, repro, *flags):
    """Its exit status, or None for a hang, and its output."""
    header = repro.header
    backend = ["--backend", "gloo"] if len(header.backends) > 1 else []
    may_hang = any(signature.outcome == "hang" for signature in header.signatures)
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w+b") as log:
        activated = {"PATH": f"{Path(interpreter).parent}:{os.environ['PATH']}", "TMPDIR": scratch}
        run = subprocess.Popen(
            [interpreter, *flags, repro.path, *backend],
            cwd=scratch,
            env=os.environ | activated | header.env,
            stdout=log,
            stderr=log,
            process_group=0,
        )
        try:
            status = run.wait(header.timeout + (20 if may_hang else 120))
        except subprocess.TimeoutExpired:
            status = None
            run.send_signal(signal.SIGABRT)  # the usual way to get the stacks of a hang
            run.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        log.seek(0)
        return status, log.read().decode(errors="replace")


def ends_as(signature, status, output):
    if signature.outcome == "hang":
        return status is None
    if not status or not re.search(signature.message or "", output, re.MULTILINE):
        return False
    if signature.outcome != "crash" or signature.process == "child":
        return status > 0
    return status < 0 and (not signature.signal or signal.Signals(-status).name in signature.signal)


def runs_until_failure(interpreter, repro):
    for count in range(1, MOST_RUNS + 1):
        status, output = plain_run(interpreter, repro)
        if any(ends_as(signature, status, output) for signature in repro.header.signatures):
            return count, "a hang" if status is None else f"status {status}"
    return None, f"status {status}: {output[-300:]}"


def failing_builds(repro):
    """Those where it fails at least half as often as on its worst."""
    counts = defaultdict(Counter)
    for record in repro.evidence.plain():
        if record.code == repro.metadata.code and record.backend != "nccl":
            build = (str(record.release), record.python)
            counts[build].update(failures=record.failures, attempts=record.attempts)
    rates = {b: c["failures"] / c["attempts"] for b, c in counts.items() if c["failures"]}
    return {build for build, rate in rates.items() if rate >= max(rates.values()) / 2}


def main(ids):
    repros = [r for r in catalogue() if not r.header.unconfirmed and (not ids or r.id in ids)]
    left = {repro.id: failing_builds(repro) for repro in repros}
    failed = 0
    while left:
        build = Counter(b for builds in left.values() for b in sorted(builds)).most_common(1)[0][0]
        here = [repro for repro in repros if build in left.get(repro.id, ())]
        needs = [tuple(repro.header.needs.packages) for repro in here]
        found = {packages: interpreter_of(*build, packages) for packages in set(needs)}
        with ThreadPoolExecutor(3) as pool:
            seen = pool.map(runs_until_failure, map(found.get, needs), here)
            for repro, (count, ending) in zip(here, seen, strict=True):
                said = f"failed in run {count}" if count else "NEVER FAILED SO"
                print(f"{repro.id:44} {' on '.join(build):16} {said}, with {ending}", flush=True)
                failed += bool(count)
                del left[repro.id]
    print(f"{failed} of {len(repros)} fail under plain python")
    return failed < len(repros)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
