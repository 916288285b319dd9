"""Takes the README's picture of the evidence page, docs/evidence.png, in Chromium."""

import base64
import runpy
import tempfile
from pathlib import Path

from torchrepro import api

ROOT = Path(__file__).parents[1]


def main() -> None:
    running = runpy.run_path(str(ROOT / "tests/browser.py"))["running"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        running(Path(folder)) as browser,
    ):
        browser.resize(1400, 900)
        browser.call("Emulation.setScrollbarsHidden", hidden=True)
        browser.show(api.render(api.list(), "html"))
        picture = base64.b64decode(browser.call("Page.captureScreenshot")["data"])
    (ROOT / "docs/evidence.png").write_bytes(picture)


if __name__ == "__main__":
    main()
