"""`cache list` and `cache prune`."""

import shutil
import time

from torchrepro.builds.cache.locks import announcing
from torchrepro.builds.cache.store import Cache, disk_usage
from torchrepro.commands.cache.answer import CacheAnswer, CachedBuild, CacheState
from torchrepro.commands.cache.request import CacheRequest
from torchrepro.commands.context import Context
from torchrepro.core.text import storable


def carry_out(request: CacheRequest, context: Context) -> CacheAnswer:
    store = Cache(limit=request.cache_limit)
    store.prepare()
    freed = None
    if request.action == "prune":
        with store.installing(announcing(context.progress, "another run's install to end")):
            freed = _prune(store, everything=request.cache_limit is None)
    builds = [
        CachedBuild(
            torch=entry.marker.torch,
            python=entry.marker.python,
            source=entry.marker.source,
            bytes=disk_usage(entry.folder),
            last_used=time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)),
            in_use=store.is_in_use(entry.key),
            path=storable(str(entry.folder)),
        )
        for entry in reversed(store.entries())
        if entry.marker
    ]
    usage, folder = store.usage(), storable(str(store.root))
    state = CacheState(
        builds=builds, bytes=usage, limit=store.limit(usage), folder=folder, freed=freed
    )
    return CacheAnswer(cache=state)


def _prune(store: Cache, *, everything: bool) -> int:
    """Evict what is not in use, or only down to the limit. Return the bytes that were freed."""
    before = store.usage()
    store.sweep()
    for entry in store.entries():
        if everything or (usage := store.usage()) > store.limit(usage):
            store.evict(entry)
    if everything and not store.entries():
        for name in ("uv", "conda", "logs", "listings", "compiled"):
            shutil.rmtree(store.root / name, ignore_errors=True)
    return max(0, before - store.usage())
