"""`explore`."""

from argparse import Namespace

from torchrepro import explore as exploring
from torchrepro.catalogue import one_target
from torchrepro.cli.output import finish
from torchrepro.cli.session import one_case, open_engine
from torchrepro.core.errors import InputError


def explore(arguments: Namespace) -> int:
    target = one_target(arguments.id)
    if not (target.header and target.header.parameters):
        raise InputError(f"{target.id} declares no parameters; docs/repros.md says how to add some")
    if not (arguments.torch or "/" in (arguments.python or "")):
        failing = [record for record in target.evidence.plain() if record.failures]
        if not failing:
            raise InputError(f"{target.id} has no failure on record; give --torch")
        newest = max(failing, key=lambda record: record.key)
        arguments.torch, arguments.python = str(newest.release), arguments.python or newest.python
    with open_engine(arguments) as engine:
        results = exploring.explore(engine, one_case(engine, target, arguments), arguments.examples)
    return finish(results, arguments)
