"""Writes releases.json: each torch release on the default index, and its Pythons."""

import json
from collections import defaultdict

from packaging.version import Version

from torchrepro.builds.cache.store import Cache
from torchrepro.builds.index.sources import DEFAULT
from torchrepro.builds.provider import Provider
from torchrepro.catalogue.targets import DATA
from torchrepro.core.progress import Progress
from torchrepro.core.versions import OLDEST_TORCH, python_order

pythons: dict[Version, set[str]] = defaultdict(set)
for wheel in Provider(Cache(), Progress()).index.wheels(DEFAULT):
    if wheel.version >= OLDEST_TORCH and not wheel.version.is_prerelease:
        named = (python + suffix for python in wheel.built_for for suffix in ("", "t"))
        pythons[wheel.version].update(filter(wheel.supports, named))
rows = (f'"{v}": {json.dumps(sorted(pythons[v], key=python_order))}' for v in sorted(pythons))
(DATA / "evidence" / "releases.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
