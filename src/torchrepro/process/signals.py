"""The supervisor's own signals, and how it learns that it must stop."""

import functools
import os
import select
import signal

told_to_stop: set[int] = set()  # the signals that did


class Stopped(Exception):
    """The harness has ended, or has told the supervisor to."""


@functools.cache
def listen() -> int:
    """Install the handlers. Returns a descriptor that any signal makes readable."""
    wakeup, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: told_to_stop.add(received))
    return wakeup


def check_stopped() -> None:
    """The harness sends nothing during an attempt, so an input that is readable is closed."""
    if told_to_stop or select.select([0], [], [], 0)[0]:
        raise Stopped
