"""One attempt, from its launch until nothing of it is left."""

import contextlib
import os
import select
import shlex
import signal
import time
from collections.abc import Callable
from typing import Any

from torchrepro.core.decisions.verdict import INTERRUPTED, OUT_OF_TIME
from torchrepro.core.results.refusals import Refusal
from torchrepro.process import linux, tree
from torchrepro.process.changes import Changes
from torchrepro.process.clock import Clock
from torchrepro.process.confinement import Confinement
from torchrepro.process.events import Events
from torchrepro.process.failures import Failures, signal_name
from torchrepro.process.launch import GO, GO_AND_SHOW_CHANGES, IMPORT_LIMIT, Launch
from torchrepro.process.log import Log
from torchrepro.process.pythons import Pythons
from torchrepro.process.scratch import Scratch
from torchrepro.process.stacks import RawStack
from torchrepro.process.timers import Timer, Timers
from torchrepro.process.tracer import Tracer

AFTER_CRASH = 3  # seconds for the rest of the tree to react, since the outcome is settled
AFTER_MAIN = 2  # seconds for children to finish once the main process has
_TICK = 0.05
_SURVEY_TICK = 0.1


class Stopped(Exception):
    """The harness has ended, or has told the supervisor to."""


class Watch:
    def __init__(
        self,
        launch: Launch,
        scratch: Scratch,
        confinement: Confinement | None,
        *,
        wakeup: int,
        known_stacks: dict[str, list[RawStack]],
        check_cancelled: Callable[[], None],
    ) -> None:
        folder = scratch.folder
        self._launch = launch
        self._scratch = scratch
        self._confinement = confinement
        self._changes = Changes()
        self._wakeup = wakeup
        self._known_stacks = known_stacks
        self._check_cancelled = check_cancelled
        self._shared_before = tree.shared_memory_names()
        self._log = Log(folder / "output")
        self._events = Events(folder)
        os.mkfifo(folder / "go")
        self._go = os.open(folder / "go", os.O_RDWR)
        self._pids: set[int] = set()
        self._status: int | None = None
        self._clock = Clock(launch.timeout)  # stands while torch is imported or a stack is read
        self._steps = self._events.steps
        own_folder = launch.env.get("PATH", "").partition(os.pathsep)[0]
        self._pythons = Pythons(self._events, self._steps.parents, own_folder)
        self._is_users_job = launch.is_users and not launch.selection  # pytest judges its own
        self._after_main = float("inf")
        self._reacting_to: set[int] = set()
        self._ran_out: str | None = None
        self._next_survey = time.monotonic() + _SURVEY_TICK

    def follow(self, main: int, spared: list[int], *, trace: bool, warm: bool) -> dict[str, Any]:
        """Returns the fields of core.classify.Observation."""
        self._main, self._spared = main, spared
        self._failures = Failures(main, self._events, self._known_stacks, self._check_cancelled)
        self._failures.is_trial = self._launch.is_trial
        self._tracer = Tracer(
            self._failures.add_traced_crash,
            self._pythons.note_program,
            self._changes.note_traced_call,
            self._steps.parents,
        )
        self._pids = self._tracer.pids
        self._pids.add(main)
        self._timers = Timers(main, self._steps, self._launch.timeout, self._launch.cap)
        self._timers.follow(0)
        self._traced = trace and linux.seize(main)
        started = time.monotonic()
        os.write(self._go, GO_AND_SHOW_CHANGES if self._traced and self._launch.is_users else GO)
        try:
            ended = self._wait()
        except Stopped:
            if not self._launch.selection:
                raise
            ended, self._ran_out = time.time(), INTERRUPTED  # the tests so far are worth having
            self._events.read()
        if not self._traced:
            self._failures.add_untraced_crashes()
        if self._status == 0 and self._is_users_job:
            self._events.read()
            self._status = self._pythons.lost_status() << 8
        if self._status is not None:
            self._failures.add_end_of_main(self._status, self._main_ended)
        self._note_ended_children()
        self._note_dead_runners()
        self._pids |= tree.end_all(spared)
        exited = self._status is not None and os.WIFEXITED(self._status)
        refused: list[Refusal] = []
        if self._confinement:
            refused, self._changes = self._confinement.take_account()
        return {
            "mode": "trace" if self._traced else "hook",
            "warm": warm,
            "seconds": time.monotonic() - started,
            "exit_status": os.WEXITSTATUS(self._status or 0) if exited else None,
            "failures": self._failures.collect(until=ended),
            "notes": self._failures.notes,
            "output": self._log.text(),
            "unwatched": self._gap_in_watching() or self._ran_out,
            "suite": self._suite() if self._launch.selection else None,
            "torch_files": sorted(self._events.torch_files),
            "refused": [vars(refusal) for refusal in refused],
            "changed": self._scratch.describe(self._changes),
        }

    def _suite(self) -> dict[str, Any]:
        """Returns the fields of core.classify.SuiteSeen."""
        steps = [
            vars(step) | {"seconds": (step.ended or time.time()) - step.began}
            for step in self._steps.all
        ]
        return self._steps.facts | {"steps": steps}

    def _gap_in_watching(self) -> str | None:
        if self._events.some_were_lost:
            return (
                "a process could not report to the supervisor, so a failure may have been missed;"
                " is the temporary folder full or emptied, or is a file limit reached?"
            )
        if self._launch.is_python and not self._events.processes:
            return "this Python ignored PYTHONPATH, so exceptions in threads would be missed"
        if self._is_users_job and (words := self._pythons.unhooked()):
            return (
                f"`{shlex.join(words)[:200]}` ran unwatched, so an exception in it would be missed;"
                " pass on the environment to it, keep $PYTHONPATH in any new one, and drop -S or -I"
            )
        return None

    def clean_up(self, spared: list[int]) -> None:
        pids = self._pids | tree.end_all(spared)
        self._events.read()
        pids |= set(self._events.processes) | set(self._events.deaths)
        made = set(self._events.shared_memory)
        if self._confinement:  # which let it change nothing there but its own
            made |= {*self._changes.by_path, *self._confinement.take_account()[1].by_path}
        tree.remove_shared_memory(self._shared_before, pids, made)
        self._log.close()
        self._events.close()
        os.close(self._go)

    def _wait(self) -> float:
        """Until the tree has ended or must be ended. Returns when that was."""
        last = time.monotonic()
        while True:
            self._check_cancelled()
            asking = [self._confinement.descriptor] if self._confinement else []
            select.select([self._wakeup, self._log.descriptor, *asking], [], [], _TICK)
            if self._confinement:
                self._confinement.answer()
            with contextlib.suppress(BlockingIOError):
                os.read(self._wakeup, 65536)
            self._log.drain()
            self._events.read()
            if not self._is_importing():
                self._clock.advance(time.monotonic() - last)
            crashes = len(self._failures.crashed)
            before_reaping = time.monotonic()
            self._reap()
            self._tracer.let_go()
            last = time.monotonic() if len(self._failures.crashed) > crashes else before_reaping
            moment = time.time()
            if self._status is not None and not self._running():
                self._reap()
                return moment
            if self._timers.follow(self._clock.seconds):
                self._clock.renew()
                if self._steps.open and moment > (self._launch.until or moment):
                    self._ran_out = OUT_OF_TIME
                    return moment
            is_due = time.monotonic() >= self._next_survey or self._is_past_deadline()
            if is_due and self._survey():
                self._note_memory(moment)
                return moment
            self._cut_short_after_crashes()
            if is_due and self._status is None and self._note_dead_runners():
                return moment
            self._timers.follow(self._clock.seconds)
            if self._is_idle_after_a_death():
                return moment
            if self._is_past_deadline() or self._is_importing(longer_than=IMPORT_LIMIT):
                self._give_up()
                return moment

    def _is_idle_after_a_death(self) -> bool:
        """xdist can wait for ever once it has lost a worker, and a new start loses nothing."""
        is_idle = self._steps.has_lost_runner and not self._steps.open
        return is_idle and self._clock.seconds > self._timers.oldest.began + AFTER_CRASH

    def _note_memory(self, moment: float) -> None:
        limit = f"{self._launch.memory_limit / 1e6:,.0f} MB"
        message = f"over the memory limit of {limit}; --memory-limit raises it"
        heaviest = tree.heaviest(self._running()) if self._steps.open else None
        owner = (heaviest and self._steps.runner_of(heaviest)) or self._main
        self._failures.add("killed", owner, moment, signal="SIGKILL", message=message)

    def _reap(self) -> None:
        # Bounded, so that a storm of signals cannot keep the clock from being read.
        for _ in range(1000):
            try:
                tid, status = os.waitpid(-1, os.WNOHANG | linux.WAIT_ALL)
            except ChildProcessError:
                return
            if tid == 0:
                return
            if os.WIFSTOPPED(status):
                self._tracer.on_stop(tid, status)
                continue
            self._tracer.on_end(tid, status)
            self._pythons.note_end(tid, status)
            if os.WIFSIGNALED(status) and (tid in self._pids or not self._traced):
                self._events.deaths.setdefault(tid, (time.time(), os.WTERMSIG(status)))
            if tid == self._main and self._status is None:
                self._status, self._main_ended = status, time.time()
                self._after_main = self._clock.seconds + AFTER_MAIN

    def _running(self) -> list[int]:
        return [p.pid for p in tree.descendants(self._spared) if tree.is_running(p.pid)]

    def _is_importing(self, longer_than: float = 0) -> bool:
        limit = longer_than and max(longer_than, self._launch.timeout)
        return any(
            process.importing_since is not None
            and time.time() - process.importing_since >= limit
            and tree.is_running(pid)
            for pid, process in self._events.processes.items()
        )

    def _is_past_deadline(self) -> bool:
        if self._status is not None and not self._is_job_going_on():
            return self._clock.seconds >= self._after_main
        return self._timers.expired(self._clock.seconds) is not None

    def _is_job_going_on(self) -> bool:
        """Whether the main process has passed, and left its work to another."""
        return self._status == 0 and self._is_users_job and self._pythons.is_torch_running()

    def _note_dead_runners(self) -> bool:
        """True if one died in collection, as each worker that xdist starts in its place will."""
        dead = [runner for runner in self._steps.open if not tree.is_running(runner)]
        if dead:
            self._events.read()  # it may have ended its step first
        in_collection = any(not self._steps.open[r].is_test for r in dead if r in self._steps.open)
        for runner in dead:
            self._steps.note_death(runner)
        return in_collection

    def _cut_short_after_crashes(self) -> None:
        for pid in self._failures.crashed - self._reacting_to:
            self._reacting_to.add(pid)
            if timer := self._timers.of(pid):
                timer.cut_off = min(timer.cut_off, self._clock.seconds + AFTER_CRASH)

    def _survey(self) -> bool:
        """Note who is in the tree and what it waits for. True if it is over the memory limit."""
        started = time.process_time()
        processes = tree.descendants(self._spared)
        pids = {process.pid for process in processes}
        for pid in pids - self._steps.parents.keys():
            self._steps.parents[pid] = int(linux.status_of(pid).get("PPid", 0))
        self._pids |= pids
        if not self._traced:
            self._failures.add_untraced_crashes()
        self._clock.excuse_waiting(pids)
        self._timers.look_for_progress(self._clock.seconds, pids, self._log.total)
        over = tree.uses_more_than(processes, self._launch.memory_limit)
        # On a machine with many processes the scan is slow; keep it to a twentieth of the time.
        took = time.process_time() - started
        self._next_survey = time.monotonic() + max(_SURVEY_TICK, 20 * took)
        return over

    def _give_up(self) -> None:
        running = sorted(self._running(), key=lambda pid: pid != self._main)
        if self._traced:
            self._tracer.report_stuck_handlers()
        else:
            self._note_unreaped(set(self._pids) - set(running))
            self._failures.add_untraced_crashes()
        if self._is_job_going_on():
            self._ran_out = "a process that uses torch outlived the script, and did not end in time"
        if self._status is not None:
            self._failures.note(f"ended {len(running)} process(es) that outlived the script")
            return
        self._cut_short_after_crashes()
        expired = self._timers.expired(self._clock.seconds)
        timer = expired or self._timers.oldest
        if timer.cut_off < float("inf"):
            self._failures.add("hang", timer.owner, time.time())
        elif expired and not self._timers.is_stuck(timer, self._clock.seconds):
            self._note_out_of_time(timer)
        else:
            own = [pid for pid in running if self._timers.of(pid) is timer]
            own.sort(key=lambda pid: pid != timer.owner)
            self._failures.add_hang(own, round(self._clock.seconds - timer.began), self._traced)

    def _note_out_of_time(self, timer: Timer) -> None:
        """It is slow, which is neither a hang nor a pass."""
        reason = f"still making progress after {self._launch.cap:g} s; --timeout allows longer"
        if step := self._steps.open.get(timer.owner):
            step.outcome, step.message = "stopped", reason
        else:
            self._ran_out = reason

    def _note_unreaped(self, pids: set[int]) -> None:
        """A parent that waits on a queue never collects its dead child, but /proc has it."""
        for pid in pids:
            fields = linux.stat_of(pid)
            if fields and fields[0] == "Z" and os.WIFSIGNALED(int(fields[49])):
                self._events.deaths.setdefault(pid, (time.time(), os.WTERMSIG(int(fields[49]))))

    def _note_ended_children(self) -> None:
        for pid, (_, number) in self._events.deaths.items():
            if pid != self._main and pid not in self._failures.crashed and number != signal.SIGPIPE:
                self._failures.note(f"a child was ended by {signal_name(number)}")
