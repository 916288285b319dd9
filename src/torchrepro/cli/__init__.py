"""The `torchrepro` command. A command's module is imported only when it runs."""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from torchrepro.cli.parser import parse
from torchrepro.core.errors import TorchreproError
from torchrepro.core.text import redact

_COULD_NOT_TELL, _GIT_BISECT_SKIP = 2, 125
_READ_ONLY = ("browse", "check", "record", "report")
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
    arguments = parse(sys.argv[1:] if argv is None else list(argv))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _on_interruptions(_interrupt)
    atexit.register(gc.freeze)  # the collection at exit would be a sixth of a short command's time
    module, function = arguments.handler.split(":")
    try:
        if sys.platform != "linux" and module not in _READ_ONLY:
            raise TorchreproError("running needs Linux; list, show, check and report work anywhere")
        status: int = getattr(importlib.import_module(f"torchrepro.cli.{module}"), function)(
            arguments
        )
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TorchreproError, OSError) as error:
        from torchrepro.report.screen import inert

        print(inert(redact(f"torchrepro: error: {error}")), file=sys.stderr)
        if getattr(arguments, "git_bisect", False):
            return _GIT_BISECT_SKIP
    except KeyboardInterrupt:
        print("torchrepro: interrupted", file=sys.stderr)
    return _COULD_NOT_TELL
