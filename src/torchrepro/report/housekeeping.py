"""What `new`, `record` and `cache` did, in a terminal."""

import posixpath

from torchrepro.core.privacy import shell
from torchrepro.core.results.model import CacheState, Created, Recorded
from torchrepro.core.text import counted, format_size
from torchrepro.report.screen import Cell, Screen


def show_created(created: Created, screen: Screen) -> None:
    ending = f", which expects: {created.expects}" if created.expects else "."
    screen.line(f"Wrote {created.path}{ending}")
    words = ["torchrepro", "run", created.path, *created.build_flags, "--json", "results.json"]
    run = shell.join(words, {})
    screen.line(f"Next: {run} && torchrepro record results.json")


def show_recorded(recorded: Recorded, screen: Screen) -> None:
    for repro, problems in recorded.contradictions.items():
        for problem in problems:
            screen.line(f"{repro}: update its header: {problem}", "yellow")
    folders = ", ".join(sorted({posixpath.dirname(file) or "." for file in recorded.files}))
    added = counted(recorded.added, "new measurement")
    screen.line(f"Recorded {added} of {counted(len(recorded.files), 'repro')} in {folders}.")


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
        f"{cache.folder} holds {counted(len(cache.builds), 'build')} in {format_size(cache.bytes)},"
        f" counting what is shared once. The limit is {format_size(cache.limit)}."
    )
