"""Runs the command in a child that is forked from a process with torchrepro already imported.

Importing is most of a short command's time. `Cli.start` and `Cli.shell` start it from nothing.
"""

import multiprocessing
import os
import sys
import tempfile

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(
            f"torchrepro.commands.{name}.work"
            for name in ("run", "gate", "bisect", "check", "explore")
        ),
        *(
            "torchrepro.cli.dispatch",
            "torchrepro.engine.runner",
            "torchrepro.commands.selection",
            "torchrepro.builds.install.projects",
            "unearth",
            "httpcore2",
        ),
        "pip_requirements_parser",
    ]
)


def _main(words, folder, variables, output):
    from torchrepro.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    descriptor = os.open(output, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    sys.exit(main(words))


def run(words, folder, variables):
    """Returns the exit status, and standard output and error together."""
    with tempfile.NamedTemporaryFile("r") as output:
        child = _CONTEXT.Process(target=_main, args=(words, folder, variables, output.name))
        child.start()
        try:
            child.join()
        finally:
            child.terminate()
        return child.exitcode, output.read()
