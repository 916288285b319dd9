"""What `cache` is asked."""

from typing import Literal

from torchrepro.commands.options import Caching, Reporting
from torchrepro.commands.request import REQUIRED, option
from torchrepro.commands.values import Reading


class CacheRequest(Caching, Reporting):
    """`TORCHREPRO_CACHE` moves the cache."""

    examples = ("list", "prune --cache-limit 12GB")
    needs_linux = True
    action: Literal["list", "prune"] = option(
        "ACTION",
        "`list` shows the builds. `prune` removes all that are not in use or, with"
        " `--cache-limit`, enough of them.",
        reading=Reading("an action of the cache; use list or prune"),
        default=REQUIRED,
    )
