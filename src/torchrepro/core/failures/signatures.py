"""Naming a failure, and telling whether two failures are the same one."""

import difflib
import itertools
import re
from collections.abc import Sequence

from torchrepro.core.failures.symbols import short_name
from torchrepro.core.formats.header import Signature
from torchrepro.core.results.frames import GENERATED_CODE, is_users
from torchrepro.core.results.model import Attempt, NativeFrame, Stack

# Frames that say how a process died or waited, or that Python ran, but not where the fault is.
_MACHINERY = re.compile(
    r"^(_*(GI_)?_*(raise|abort|gsignal|pthread_kill|restore_rt|libc_|assert_fail|futex|syscall"
    r"|lll_|clone|start_thread|pthread_(cond|mutex|join|clockjoin|exit|unwind)|do_exit|malloc|free"
    r"|int_(free|malloc)|unlink_chunk|run_exit_handlers|exit$|start$|sem_|new_sem|do_futex|cxa_"
    r"|gxx_|Unwind_|cxxabiv1|gnu_cxx|ffi_|ctypes_|call_function_pointer|execute_native_thread)"
    r"|\?|std::|fmt::|pybind11|faulthandler|(?i:gomp_)"
    r"|c10::(Error|Throw|function_ref|intrusive_ptr|detail|impl::wrap)|at::(internal::|parallel_for|TensorIterator|native::DispatchStub))"
)
_ALLOCATOR = re.compile(
    r"_*(GI_)?_*(libc_|int_|posix_|mid_|aligned_)?(c?free|(m|c|re)?alloc|memalign|unlink_chunk)"
    r"(_consolidate|_printerr)?"
)
_PYTHON_THREAD = re.compile(r"thread_run|t_bootstrap|pythread_wrapper")
_HEAP_DAMAGE = "the memory allocator, so the damage came earlier"
_ENDED_THREAD = "a daemon thread that was inside torch"
_INTERPRETER = re.compile(r"^(lib)?python\d?|^lib-dynload/|^libffi|^ld-")
_QUOTED_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_TEMPORARY_NAME = re.compile(r"^tmp\w{8}\b")
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|\[[^]]*]|\([^)]*\)|\S*[\d/]\S*""")
_CHECKS = ("AssertionError", "Failed")  # the second is pytest's
_MOST_LINES = 12
_SYSTEM = re.compile(r"^lib(c|m|pthread|stdc\+\+|gcc_s)[.-]")


def is_interpreter(frame: NativeFrame) -> bool:
    return _INTERPRETER.match(frame.library) is not None


def _telling(frames: list[NativeFrame], *, in_libraries: bool) -> list[str]:
    names = [
        short_name(frame.function)
        for frame in frames
        if not is_interpreter(frame) and in_libraries != bool(_SYSTEM.match(frame.library))
    ]
    return list(dict.fromkeys(name for name in names if name and not _MACHINERY.match(name)))


def library_frames(stack: Stack) -> list[str]:
    """The named frames outside Python and the system's libraries, innermost first."""
    if stack.native and stack.native[0].function == GENERATED_CODE:
        return []  # whether its callers can be seen depends on the thread
    return _telling(stack.native, in_libraries=True)


def is_heap_damage(attempt: Attempt) -> bool:
    """Whether the C allocator found its own records broken, which some earlier write did."""
    frames = _blamed(attempt).native
    inner = itertools.takewhile(lambda frame: _SYSTEM.match(frame.library), frames)
    is_overflow = len({frame.function for frame in frames}) < len(frames) / 4
    in_allocator = any(_ALLOCATOR.fullmatch(frame.function) for frame in inner)
    return attempt.outcome == "crash" and in_allocator and not is_overflow


def _is_ended_python_thread(attempt: Attempt) -> bool:
    """Whether Python's exit ended one of its own threads, in whichever call that had got to."""
    names = [frame.function for frame in _blamed(attempt).native]
    was_ended = any(name.endswith(("pthread_exit", "PyThread_exit_thread")) for name in names)
    return was_ended and any(_PYTHON_THREAD.fullmatch(name) for name in names)


def place_of(attempt: Attempt) -> list[str]:
    """The native place of a crash or a hang, or nothing."""
    stack = _blamed(attempt)
    if attempt.outcome != "crash":
        return library_frames(stack)[:1]
    if is_heap_damage(attempt):
        return [_HEAP_DAMAGE]
    if _is_ended_python_thread(attempt):
        return [_ENDED_THREAD]
    if stack.native and stack.native[0].function == GENERATED_CODE:
        return [GENERATED_CODE]
    return (library_frames(stack) or _telling(stack.native[:3], in_libraries=False))[:1]


def users_lines(attempt: Attempt, torch_files: Sequence[str] = ()) -> list[str]:
    """The user's lines that led to a failure, innermost first. They are the same on any build."""
    if is_heap_damage(attempt) or _is_ended_python_thread(attempt):
        return []  # the process only happened to be there
    # A worker's exception is raised again by its parent, with the traceback in the message.
    quoted = _QUOTED_FRAME.findall(attempt.message)[::-1]
    frames = [*quoted, *((frame.file, frame.line) for frame in _blamed(attempt).python)]
    checkouts = tuple(file.removesuffix("__init__.py") for file in torch_files)
    lines = (
        f"{_TEMPORARY_NAME.sub('tmp', file.rpartition('/')[2])}:{line}"
        for file, line in frames
        if is_users(file) and not file.startswith(checkouts)
    )
    return list(dict.fromkeys(lines))[:_MOST_LINES]


def exception_type(attempt: Attempt) -> str:
    return attempt.message.strip().split("\n")[0].partition(":")[0]


def _python_place(stack: Stack) -> str:
    return stack.python[0].function if stack.python else ""


def _blamed(attempt: Attempt) -> Stack:
    return attempt.stacks[0] if attempt.stacks else Stack()


def _stable(message: str) -> str:
    """An exception's first line without paths, addresses and numbers."""
    line = re.sub(r"[\w.~-]*(/[\w.+-]+)+/?", "PATH", message.strip().split("\n")[0][:500])
    return re.sub(r"\b(0x[0-9a-f]+|[0-9a-f]*\d[0-9a-f]*)\b", "N", line)[:120]


def signature_of(attempt: Attempt) -> str:
    stack = _blamed(attempt)
    if attempt.outcome == "exception":
        place = [_stable(attempt.message)]
    elif attempt.outcome == "exit":
        place = [f"status {attempt.exit_status}"]
    else:
        place = place_of(attempt)
        is_enough = library_frames(stack) or place in ([_HEAP_DAMAGE], [_ENDED_THREAD])
        place = place if is_enough else [*place, _python_place(stack)]
    signal = None if place == [_HEAP_DAMAGE] else attempt.signal
    parts = [attempt.outcome, signal, attempt.process, attempt.phase, *place]
    return " | ".join(part for part in parts if part)


def title_of(attempt: Attempt) -> str:
    """For example: SIGSEGV in a child: pthreadpool_destroy, from set_num_threads."""
    where = "the main process" if attempt.process == "main" else "a child"
    where = where if attempt.rank is None else f"rank {attempt.rank}"
    where += {"import": " while importing torch", "exit": " at exit"}.get(attempt.phase or "", "")
    first_line = attempt.message.strip().split("\n")[0][:160]
    if attempt.stage == "xpass":
        return first_line
    where += f", in {attempt.stage}" if attempt.stage else ""
    if attempt.outcome == "exception":
        return f"Exception in {where}: {first_line}"
    if attempt.outcome == "exit":
        status = "" if attempt.exit_status is None else f" status {attempt.exit_status}"
        return f"Exit{status} from {where}"
    if attempt.outcome == "killed":
        return f"Killed: {first_line or attempt.signal}"
    stack = _blamed(attempt)
    native = place_of(attempt)
    places = native if native == [_HEAP_DAMAGE] else [*native, _entry_point(stack)]
    place = ", from ".join(dict.fromkeys(name for name in places if name))
    return f"{attempt.signal or 'Hang'} in {where}" + (f": {place}" if place else "")


def _entry_point(stack: Stack) -> str:
    """What the innermost Python line calls if that is plain to see, else its function."""
    calls = re.findall(r"(\w+)\(", stack.python[0].source) if stack.python else []
    return calls[0] if len(calls) == 1 else _python_place(stack)


def matches(signature: Signature, attempt: Attempt) -> bool:
    """Frames are compared only where a stack of that kind could be had."""
    if attempt.outcome != signature.outcome:
        return False
    if signature.signal and attempt.signal not in signature.signal:
        return False
    # A hang in a child keeps the main process from ending too.
    is_kept_waiting = attempt.outcome == "hang" and signature.process == "main"
    if signature.process not in (None, attempt.process) and not is_kept_waiting:
        return False
    if signature.phase not in (None, attempt.phase):
        return False
    text = attempt.message if attempt.outcome == "exception" else attempt.output
    if signature.message and not re.search(signature.message, text):
        return False
    native = [f"{f.function} {f.library}" for stack in attempt.stacks for f in stack.native]
    python = [f"{f.function} {f.source}" for stack in attempt.stacks for f in stack.python]
    # A thread with native frames and no Python ones was seen, and ran no Python.
    return (not native or _all_in(signature.native, native)) and (
        not (python or native) or _all_in(signature.python, python)
    )


def _all_in(wanted: list[str], frames: list[str]) -> bool:
    return all(any(part in frame for frame in frames) for part in wanted)


def same_failure(one: Attempt, other: Attempt) -> bool:
    """Whether the kind and the place are the same.

    This is looser than equal signatures, because inlining and stripping differ between builds.
    """
    if is_heap_damage(one) and is_heap_damage(other):
        return True
    kinds = {(a.outcome, a.signal, a.phase, a.stage, a.subtest) for a in (one, other)}
    # A deep stack loses its outer end, at a depth that depends on the build.
    if len(kinds) > 1 or any(a != b for a, b in zip(one.place, other.place, strict=False)):
        return False
    if one.signature == other.signature:
        return True
    if one.outcome == "exception":
        return _same_exception(one, other)
    if one.outcome not in ("crash", "hang"):
        return False
    if place_of(one) == place_of(other) == [_ENDED_THREAD]:
        return True
    first, second = _blamed(one), _blamed(other)
    if library_frames(first) and library_frames(second):
        return bool(set(library_frames(first)[:3]) & set(library_frames(second)[:3]))
    return bool(first.python) and _python_place(first) == _python_place(second)


def _same_exception(one: Attempt, other: Attempt) -> bool:
    """One line can call much that raises, and then only the message tells which part did."""
    if exception_type(one) != exception_type(other):
        return False
    if _is_users_check(one) and _is_users_check(other):
        return True
    return difflib.SequenceMatcher(None, _words(one), _words(other)).ratio() >= 0.5


def _is_users_check(attempt: Attempt) -> bool:
    frames = _blamed(attempt).python
    is_raised = bool(frames and is_users(frames[0].file) and "raise " in frames[0].source)
    return bool(attempt.place) and (is_raised or exception_type(attempt) in _CHECKS)


def _words(attempt: Attempt) -> list[str]:
    """The first line of a message, without the values in it."""
    line = attempt.message.strip().split("\n")[0][:500].partition(":")[2]
    return _VALUE.sub(" ", line).split()


def is_locatable(attempt: Attempt) -> bool:
    """Whether the failure says enough to be called the same on two builds.

    A hang outside torch may be a slow script, and an exception a broken one.
    """
    stack = _blamed(attempt)
    if attempt.outcome == "hang":
        return bool(library_frames(stack)) or (stack.holds_gil and attempt.phase == "exit")
    return attempt.outcome == "crash" and bool(
        stack.native or stack.python or attempt.phase == "exit"
    )


def lacks_api(attempt: Attempt) -> bool:
    """Whether a script failed because this torch has no such name or argument."""
    if attempt.outcome != "exception":
        return False
    missing = (
        r"AttributeError: .*((module|type object) 'torch[.']|'torch\.[\w.]*' object"
        r"|'(Tensor|Parameter)' object)"
        r"|ImportError: cannot import name .* from 'torch[.']"
        r"|ModuleNotFoundError: No module named 'torch\."
    )
    has_no_such_argument = attempt.torch_call and "unexpected keyword" in attempt.message
    return has_no_such_argument or re.match(missing, attempt.message) is not None
