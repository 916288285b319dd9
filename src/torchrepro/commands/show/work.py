"""`show`: one repro in full."""

from torchrepro.catalogue.targets import one_target
from torchrepro.commands.context import Context
from torchrepro.commands.list.work import in_full
from torchrepro.commands.show.answer import ShowAnswer
from torchrepro.commands.show.request import ShowRequest
from torchrepro.core.errors import InputError


def carry_out(request: ShowRequest, context: Context) -> ShowAnswer:
    target = one_target(request.id, context.own_targets)
    if target.header is None or target.path is None:
        raise InputError(f"{request.id} has no [tool.torchrepro] header; `torchrepro new` adds one")
    try:
        return ShowAnswer(repros=[in_full(target)])
    except SyntaxError as error:
        raise InputError(f"{target.path}, line {error.lineno}: {error.msg}") from None
