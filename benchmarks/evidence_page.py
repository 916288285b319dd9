"""Times the evidence page in Chromium at 110 repros."""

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
_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def milliseconds(browser: Browser) -> float:
    """The CPU time of the page's thread, once it has drawn. Other programs do not add to it."""
    for _ in range(2):
        browser.evaluate(_FRAME)
    metrics = browser.call("Performance.getMetrics")["metrics"]
    return 1000 * next(one["value"] for one in metrics if one["name"] == "ThreadTime")


def set_filter(browser: Browser, name: str, value: str) -> None:
    field = f"document.forms.filters.{name}"
    browser.evaluate(f"{field}.value = {value!r}")
    browser.evaluate(f"{field}.dispatchEvent(new Event('input', {{bubbles: true}}))")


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
    print(f"written in {time.process_time() - start:.1f} CPU seconds. Median CPU milliseconds to")
    steps = {
        "open": lambda: browser.load("Page.reload"),
        "search": lambda: set_filter(browser, "q", "dataloader"),
        "clear the search": lambda: set_filter(browser, "q", ""),
        "choose a release": lambda: set_filter(browser, "torch", "2.8.0"),
        "show all releases": lambda: set_filter(browser, "torch", ""),
        "choose a Python": lambda: set_filter(browser, "python", "3.12"),
        "choose none": lambda: set_filter(browser, "python", ""),
    }
    times: dict[str, list[float]] = {name: [] for name in steps}
    browser.show(page)
    browser.call("Performance.enable")
    for name, step in [*steps.items()] * 5:
        before = 0 if name == "open" else milliseconds(browser)  # a load starts the clock again
        step()
        times[name].append(milliseconds(browser) - before)
    for name, taken in times.items():
        print(f"  {name:20}{statistics.median(taken):5.0f}")


def main() -> None:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        running(Path(folder)) as browser,
    ):
        browser.resize(1400, 900)
        measure(browser)


if __name__ == "__main__":
    main()
