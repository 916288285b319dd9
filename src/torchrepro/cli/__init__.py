"""The `torchrepro` command: flags in, reports and an exit status out. It decides nothing."""

import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from torchrepro.cli.parser import parse
from torchrepro.core.errors import TorchreproError

_COULD_NOT_TELL = 2
_GIT_BISECT_STOP = 130  # above 127, git ends the search
_INTERRUPTIONS = ("SIGINT", "SIGTERM", "SIGHUP")


def _on_interruptions(handler: "signal._HANDLER") -> None:
    for name in _INTERRUPTIONS:
        # nohup's choice to ignore a hang-up stands.
        if hasattr(signal, name) and (
            name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
        ):
            signal.signal(getattr(signal, name), handler)


def _interrupt(*_: object) -> None:
    _on_interruptions(lambda *_: None)  # a second one must not cut the clean-up short
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    ours = words[: words.index("--")] if "--" in words else words
    # To git, any status from 1 to 127 but 125 says that the commit is bad.
    could_not_tell = _GIT_BISECT_STOP if "--git-bisect" in ours else _COULD_NOT_TELL
    _prepare_streams()
    try:
        if "_ARGCOMPLETE" in os.environ:  # set by the shell's code, for each Tab
            from torchrepro.cli.completion import complete

            complete()
        request = parse(words)
        _on_interruptions(_interrupt)
        atexit.register(gc.freeze)  # collecting at exit would be a sixth of a short command's time
        if not request.needs_linux:
            gc.disable()  # results and syntax trees hold no cycles, and looking for some is slow
        from torchrepro.cli.dispatch import dispatch  # after parsing, so that --help is quick

        return dispatch(request)
    except SystemExit as stop:  # from the parser
        raise SystemExit(stop.code and could_not_tell) from None
    except (TorchreproError, OSError) as error:
        _complain(f"error: {error}", words)
    except KeyboardInterrupt:
        _complain("interrupted", words)
    except Exception as error:
        _complain(f"internal error: {_describe(error)}", words)
    return could_not_tell


def _prepare_streams() -> None:
    """A closed stream becomes /dev/null, before a report or a lock can take its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.stderr or open(2, "w", closefd=False)  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _describe(error: Exception) -> str:
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__}: {error} ({os.path.basename(place.filename)}:{place.lineno})."
        " This is a fault in torchrepro, not a finding; please report it."
    )


def _complain(text: str, words: Sequence[str]) -> None:
    from torchrepro.core.privacy.secrets import redact, secrets_in
    from torchrepro.report.screen import inert, write

    with contextlib.suppress(OSError):
        write(sys.stderr, inert(redact(f"torchrepro: {text}\n", secrets_in(os.environ, words))))
