"""What `cache` answers, and how that is shown."""

import json

from torchrepro.commands.answer import Informing, Part
from torchrepro.core.text import counted, format_size
from torchrepro.report.view import (
    Block,
    Table,
    Text,
    View,
)


class CachedBuild(Part):
    torch: str
    python: str
    source: str
    bytes: int
    last_used: str
    in_use: bool
    path: str


class CacheState(Part):
    builds: list[CachedBuild]
    bytes: int
    limit: int
    folder: str = ""
    freed: int | None = None


class CacheAnswer(Informing):
    cache: CacheState

    def own_view(self) -> View:
        cache, rows = self.cache, []
        for build in cache.builds:
            size, used = format_size(build.bytes), "in use" if build.in_use else build.last_used
            rows.append([build.torch, build.python, build.source, size, used, build.path])
        blocks: list[Block] = [
            Table(("torch", "python", "source", "size", "last used", "path"), rows)
        ]
        if cache.freed is not None:
            blocks.insert(0, Text(f"Freed {format_size(cache.freed)}."))
        headline = (
            f"{cache.folder} holds {counted(len(rows), 'build')} in {format_size(cache.bytes)},"
            f" counting what is shared once. The limit is {format_size(cache.limit)}."
        )
        return View(headline, blocks, (), "plain")

    def to_json(self) -> str:
        """The keys of the cache stand at the top."""
        data = json.loads(super().to_json())
        state = data.pop("cache")
        return json.dumps(data | state, indent=1)
