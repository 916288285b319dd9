"""Times the evidence page in Chromium at 110 repros, or takes the README's picture of it.

python benchmarks/evidence_page.py [--picture docs/evidence.png]
"""

import argparse
import base64
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from torchrepro import api

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import Browser, running

REPROS = 110
# From a change of a filter until its result is laid out.
_FILTER = """(field => {
  const start = performance.now();
  field.value = %r;
  field.dispatchEvent(new Event("input", {bubbles: true}));
  document.body.offsetHeight;
  return performance.now() - start;
})(document.forms.filters[%r])"""


def measure(browser: Browser) -> None:
    results = api.list()
    assert results.repros and results.releases
    repeated = enumerate(itertools.islice(itertools.cycle(results.repros), REPROS))
    results.repros = [one.model_copy(update={"id": f"{one.id}_{n}"}) for n, one in repeated]
    start = time.process_time()
    page = api.render(results, "html")
    print(
        f"{REPROS} repros on {len(results.releases)} releases: {len(page.encode()) / 1e6:.1f} MB,"
    )
    print(f"written in {time.process_time() - start:.1f} CPU seconds. Median milliseconds to")
    steps = {
        "search": ("q", "dataloader"),
        "clear the search": ("q", ""),
        "choose a release": ("torch", "2.8.0"),
        "show all releases": ("torch", ""),
        "choose a Python": ("python", "3.12"),
    }
    times: dict[str, list[float]] = {name: [] for name in ("open", *steps)}
    for _ in range(5):
        browser.show(page)
        times["open"].append(browser.evaluate("document.body.offsetHeight, performance.now()"))
        for name, (field, value) in steps.items():
            times[name].append(browser.evaluate(_FILTER % (value, field)))
    for name, taken in times.items():
        print(f"  {name:20}{statistics.median(taken):5.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="write this PNG instead")
    picture = parser.parse_args().picture
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        running(Path(folder)) as browser,
    ):
        browser.resize(1400, 900)
        if picture:
            browser.show(api.render(api.list(), "html"))
            picture.write_bytes(base64.b64decode(browser.call("Page.captureScreenshot")["data"]))
        else:
            measure(browser)


if __name__ == "__main__":
    main()
