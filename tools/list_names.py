"""Writes names.json, the public names that not every release has: `list_names.py FOLDER`.

It installs the last patch of each minor release from 1.13 on, and keeps each build's whole listing
in FOLDER. A listing that is there is not made again, so the command can be stopped and resumed.
"""

import json
import sys
from pathlib import Path

from name_table import Listing, table_of
from packaging.version import Version

from torchrepro import api
from torchrepro.catalogue.targets import DATA
from torchrepro.core.versions import last_patches

OLDEST = Version("1.13")


def listing_of(release: str, pythons: list[str], folder: Path) -> Listing:
    path = folder / f"{release}.json"
    if not path.exists():
        python = "3.12" if "3.12" in pythons else "3.10"
        script = Path(__file__).with_name("names_of_build.py")
        done = api.run(script, torch=release, python=python, timeout=600, arguments=[str(path)])
        if not path.exists():
            sys.exit(f"{release}: {done.results[0].summary}; {done.results[0].rerun}")
        print("listed", release, flush=True)
    listing: Listing = json.loads(path.read_text())
    return listing


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    releases = json.loads((DATA / "evidence" / "releases.json").read_text())
    wanted = [str(v) for v in last_patches(map(Version, releases)) if v >= OLDEST]
    listings = {release: listing_of(release, releases[release], folder) for release in wanted}
    (DATA / "evidence" / "names.json").write_text(table_of(listings))
