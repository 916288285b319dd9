"""Which failures count as one, at each level."""

import pytest
from stories import abort, crash

from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.signatures import signature_of, users_lines
from torchrepro.core.failures.symbols import short_name
from torchrepro.core.results.model import (
    Attempt,
    PythonFrame,
    Stack,
)


def test_signatures_survive_another_build_but_not_another_fault():
    plain = crash("c10d::Store::get(std::string const&)", "caller()")
    inlined = crash("void at::helper<float>(int) [clone .isra.0]", "c10d::Store::get[abi:cxx11]()")
    assert is_same_failure(plain, inlined, Sameness.ANY_BUILD)
    assert not is_same_failure(
        plain, crash("at::native::add(at::Tensor const&)"), Sameness.ANY_BUILD
    )
    assert short_name("__strlen_avx2") == short_name("__strlen_evex") == "strlen"


def raised(message, source="model(x)", lines=(3, 9)):
    frames = [PythonFrame(function="f", file="/job.py", line=n, source=source) for n in lines]
    attempt = Attempt(outcome="exception", message=message, stacks=[Stack(python=frames)])
    attempt.place = users_lines(attempt)
    return attempt.model_copy(update={"signature": signature_of(attempt)})


IN_WORKER = 'ProcessRaisedException: \nTraceback:\n  File "/job.py", line {}, in rank'


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (raised("AssertionError: assert ab == c"), raised("AssertionError: wxyz"), True),
        (
            raised("OSError: abc", "raise OSError(x)"),
            raised("OSError: z", "raise OSError(x)"),
            True,
        ),
        (raised("KeyError: 'abc'"), raised("KeyError: 'xyz'"), True),
        (raised("RuntimeError: job abc took 3 s"), raised("RuntimeError: job z took 14 s"), True),
        (raised("RuntimeError: shapes differ"), raised("RuntimeError: not implemented"), False),
        (raised("KeyError: 'a'"), raised("IndexError: 'a'"), False),
        (raised("AssertionError"), raised("AssertionError", lines=(4, 9)), False),
        (raised("AssertionError"), raised("AssertionError", lines=(3, 8)), False),
        (raised(IN_WORKER.format(20)), raised(IN_WORKER.format(21)), False),
    ],
)
def test_exceptions_are_the_same_by_type_and_place_and_not_by_their_values(one, other, same):
    assert is_same_failure(one, other, Sameness.ANY_BUILD) == same
    assert is_same_failure(other, one, Sameness.ANY_BUILD) == same


def test_a_daemon_thread_at_exit_is_one_failure_whatever_it_was_calling():
    ended, bottom = "pthread_exit@libc.so.6", "thread_run@python3"
    add, mul = (
        abort(ended, f"THPVariable_{op}@libtorch_python.so", bottom) for op in ("add", "mul")
    )
    assert add.signature == mul.signature
    assert not is_same_failure(
        add, abort(ended, "c10d::runLoop@libtorch_cpu.so"), Sameness.ANY_BUILD
    )


def at_line(attempt, line):
    return attempt.model_copy(update={"place": [f"job.py:{line}"]})


PLAIN = at_line(crash("at::native::add", "at::add"), 3)
IN_FREE = abort("_int_free@libc.so.6", "c10::free_cpu@libc10.so")
IN_MALLOC = abort("_int_malloc@libc.so.6", "c10::alloc_cpu@libc10.so", phase="run")


@pytest.mark.parametrize(
    ("one", "known", "levels"),
    [
        (PLAIN, PLAIN, {"REPEAT", "ANY_BUILD", "ANY_SCRIPT"}),
        (at_line(crash("at::helper", "at::native::add"), 3), PLAIN, {"ANY_BUILD"}),
        (at_line(PLAIN, 4), PLAIN, {"ANY_SCRIPT"}),
        (at_line(crash("at::native::mul", "at::mul"), 3), PLAIN, set()),
        (IN_MALLOC, IN_FREE, {"ANY_BUILD", "ANY_SCRIPT"}),
        (abort("c10::free_cpu@libc10.so"), IN_FREE, {"ANY_BUILD"}),
    ],
    ids=["repeat", "inlined", "another line", "another kernel", "heap damage", "no heap damage"],
)
def test_what_each_level_lets_differ(one, known, levels):
    assert {level.name for level in Sameness if is_same_failure(one, known, level)} == levels
