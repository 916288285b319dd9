"""`cache list` and `cache prune`."""

import json
import shutil
import time
from argparse import Namespace

from torchrepro.cli.output import emit, screen_for
from torchrepro.core.text import format_size
from torchrepro.envs.cache import Cache, disk_usage
from torchrepro.envs.locks import announcing
from torchrepro.report.screen import Cell, Screen, ScreenProgress


def cache(arguments: Namespace) -> int:
    store = Cache(limit=arguments.cache_limit)
    store.prepare()
    screen = screen_for(arguments)
    if arguments.action == "prune":
        _prune(store, screen, everything=arguments.cache_limit is None)
    builds = [
        {
            "torch": entry.marker.torch,
            "python": entry.marker.python,
            "source": entry.marker.source,
            "bytes": disk_usage(entry.folder),
            "last_used": time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used)),
            "in_use": store.is_in_use(entry.key),
            "path": str(entry.folder),
        }
        for entry in reversed(store.entries())
        if entry.marker
    ]
    usage = store.usage()
    if arguments.json:
        facts = {"format": 1, "builds": builds, "bytes": usage, "limit": store.limit(usage)}
        emit(arguments.json, json.dumps(facts, indent=1) + "\n")
    rows: list[list[Cell]] = [
        [(w, "bold") for w in ("torch", "python", "source", "size", "last used", "path")]
    ]
    for build in builds:
        size = format_size(int(str(build["bytes"])))
        used = "in use" if build["in_use"] else build["last_used"]
        rows.append(
            [
                *map(
                    str,
                    (build["torch"], build["python"], build["source"], size, used, build["path"]),
                )
            ]
        )
    if builds:
        screen.table(rows)
    screen.line(
        f"{len(builds)} build(s) take {format_size(usage)} in {store.root}, counting what they"
        f" share once. The limit is {format_size(store.limit(usage))}."
    )
    return 0


def _prune(store: Cache, screen: Screen, *, everything: bool) -> None:
    with store.installing(announcing(ScreenProgress(), "another run's install to end")):
        before = store.usage()
        store.sweep()
        for entry in store.entries():
            if everything or (usage := store.usage()) > store.limit(usage):
                store.evict(entry)
        if everything and not store.entries():
            for name in ("uv", "logs", "listings", "compiled"):
                shutil.rmtree(store.root / name, ignore_errors=True)
        screen.line(f"Freed {format_size(max(0, before - store.usage()))}.")
