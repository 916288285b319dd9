"""`check --from`: two builds, on one Python where both are free to choose."""

from dataclasses import dataclass, field

from torchrepro.builds.requests import BuildRequest
from torchrepro.commands.check.request import CheckRequest
from torchrepro.core.progress import Progress
from torchrepro.core.results.model import Build
from torchrepro.core.versions import minor


@dataclass
class Side:
    build: Build
    is_seen: bool  # to exist, on an index or on this machine
    pythons: list[str] = field(default_factory=list)  # if nothing names one: the likeliest first


def requests_of_sides(request: CheckRequest) -> list[CheckRequest]:
    """That of the build, and then that of the baseline, if there is one."""
    if not request.from_:
        request.refuse(("from_python",), "without --from")
        return [request]
    before = request.replace(build=request.from_, python=request.from_python or request.python)
    sides = [request, before]
    kinds = [BuildRequest(one.build).kind if one.build else "environment" for one in sides]
    # A flag that does something for one side is not refused for the other.
    for index, (own, other) in enumerate((kinds, kinds[::-1])):
        if own != "file" and other == "file":
            sides[index] = sides[index].replace(extra=(), group=())
        if own == "environment" and other != "environment":
            sides[index] = sides[index].replace(source=None)
    return sides


def settle_pythons(sides: list[Side], progress: Progress) -> None:
    """Otherwise a failure of one Python would pass for one that the upgrade brings."""
    options = [side.pythons or [minor(side.build.python)] for side in sides]
    shared = [python for python in options[0] if python in options[-1]]
    for side in sides:
        if side.pythons:
            side.build.python = (shared or side.pythons)[0]
    if assumed := dict.fromkeys(side.build.python for side in sides[::-1] if side.pythons):
        progress.say(f"Assuming Python {' and then '.join(assumed)}; --python chooses another.")
