"""What `new`, `record` and `cache` did, in a terminal."""

import posixpath

from torchrepro.core import shell
from torchrepro.core.model import CacheState, Created, Recorded
from torchrepro.core.text import format_size
from torchrepro.report.screen import Cell, Screen


def show_created(created: Created, screen: Screen) -> None:
    ending = f", which expects: {created.expects}" if created.expects else "."
    screen.line(f"Wrote {created.path}{ending}")
    run = shell.join(["torchrepro", "run", created.path, "--json", "results.json"], {})
    screen.line(f"Next: {run} && torchrepro record results.json")


def show_recorded(recorded: Recorded, screen: Screen) -> None:
    for repro, problems in recorded.contradictions.items():
        for problem in problems:
            screen.line(f"{repro}: update its header: {problem}", "yellow")
    folders = ", ".join(sorted({posixpath.dirname(file) or "." for file in recorded.files}))
    count = len(recorded.files)
    screen.line(f"Recorded {recorded.added} new measurement(s) of {count} repro(s) in {folders}.")


def show_cache(cache: CacheState, screen: Screen) -> None:
    if cache.freed is not None:
        screen.line(f"Freed {format_size(cache.freed)}.")
    heads = ("torch", "python", "source", "size", "last used", "path")
    rows: list[list[Cell]] = [[(word, "bold") for word in heads]]
    for build in cache.builds:
        size, used = format_size(build.bytes), "in use" if build.in_use else build.last_used
        rows.append([build.torch, build.python, build.source, size, used, build.path])
    if cache.builds:
        screen.table(rows)
    screen.line(
        f"{len(cache.builds)} build(s) take {format_size(cache.bytes)} in {cache.folder}, counting"
        f" what they share once. The limit is {format_size(cache.limit)}."
    )
