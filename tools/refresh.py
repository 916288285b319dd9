"""Writes the reference of flags and the schema, and reruns the README's and tutorial's commands.

They install torchrepro and two torch builds: into TORCHREPRO_CACHE, or else into an empty cache.
"""

import argparse
import sys

from flags_page import PAGE, flags_page
from results_schema import SCHEMA, schema
from transcripts import PAGES, ROOT, Mismatch, refreshed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out what downloads anything")
    downloads = not parser.parse_args().quick
    (ROOT / PAGE).write_text(flags_page(), encoding="utf-8")
    (ROOT / SCHEMA).write_text(schema(), encoding="utf-8")
    for name in PAGES:
        print(f"Running the commands of {name}", flush=True)
        try:
            page = refreshed((ROOT / name).read_text(encoding="utf-8"), downloads=downloads)
        except Mismatch as error:
            sys.exit(f"{name}: {error}")
        (ROOT / name).write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
