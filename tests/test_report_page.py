"""The HTML page in a real browser, driven by real key presses."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from test_reports import HOSTILE, bisect_of, every_kind, gate_of, result

from torchrepro.core.model import Results
from torchrepro.report import html

# Chrome first: on Ubuntu, only a packaged browser is allowed to start its sandbox.
BROWSERS = ("google-chrome", "chromium", "chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"
)
KEYS = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowRight": 39, "ArrowDown": 40}
# A script error, a breach of the page's policy, or an alert.
ALARMS = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")


class Browser:
    """Speaks the DevTools protocol, which Chromium reads from descriptor 3 and writes to 4."""

    def __init__(self, program, folder):
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={folder}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.file, self.session, self.unread, self.events = folder / "report.html", {}, b"", []

    def attach(self):
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "the browser ended"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        is_remark = message.get("params", {}).get("entry", {}).get("level") in ("verbose", "info")
        assert is_remark or message.get("method") not in ALARMS, message
        assert "error" not in message, message
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        return next(message["result"] for message in iter(self.receive, None) if "id" in message)

    def show(self, results):
        self.file.write_text(html.render(results), encoding="utf-8")
        self.events.clear()
        self.call("Page.navigate", url=self.file.as_uri())
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def visible(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility())"
            ".map(e => e.innerText.replace(/\\s+/g, ' ').trim())"
        )

    def focus(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).focus()")

    def type(self, field, text):
        self.focus(f"[name={field}]")
        self.call("Input.insertText", text=text)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r", " ": " "}.get(key, "")
            event = {"key": key, "windowsVirtualKeyCode": KEYS[key], "text": text}
            self.call("Input.dispatchKeyEvent", type="keyDown", **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    browser = Browser(program, tmp_path_factory.mktemp("browser"))
    with browser.process:
        try:
            browser.attach()
            yield browser
        finally:
            os.killpg(browser.process.pid, signal.SIGKILL)


RUN = Results(
    results=[
        result("fork", "ok", "2.10.0", area="data"),
        result("fork", "known", "2.9.0", area="data"),
        result("store", "skipped", "2.9.0", area="distributed", title="A Store Dies"),
        result("store", "unexpected", "2.10.0", "the last words", area="distributed"),
    ]
)


def test_the_map_puts_findings_first_and_versions_in_order_and_needs_no_colour(browser):
    browser.show(RUN)
    assert browser.visible("#map tr") == [
        "Repro 2.9.0 py3.12 2.10.0 py3.12",
        "store · skip ! crash 1/1",
        "fork ● crash 1/1 ✓ clean 0/1",
    ]
    assert browser.events.count("Network.requestWillBeSent") == 1  # the page itself


def test_a_cell_is_reached_opened_and_left_by_keyboard(browser):
    browser.show(RUN)
    browser.focus("fieldset label:last-child input")
    browser.press("Tab", "ArrowRight", "Enter")
    [opened] = browser.visible("dialog")
    assert opened.startswith("store on 2.10.0 / py3.12")
    for part in ("pthreadpool_destroy", "train.py:7", "output the last words", "rerun store"):
        assert part in opened
    browser.press("Escape", "ArrowDown")
    assert browser.visible("dialog") == []
    assert browser.visible(":focus") == ["✓ clean 0/1"]


def test_filters(browser):
    browser.show(RUN)
    browser.type("repro", "DIES store")
    assert browser.visible("tbody th") == ["store"]
    browser.show(RUN)
    browser.focus("[name=area]")
    browser.press("ArrowDown")
    assert browser.visible("tbody th") == ["fork"]
    browser.show(RUN)
    browser.type("build", "2.10")
    browser.focus("[value=unexpected]")
    browser.press(" ")
    assert browser.visible("#map tr") == ["Repro 2.10.0 py3.12", "fork ✓ clean 0/1"]


def test_a_long_map_shows_some_rows_and_filters_all(browser):
    browser.show(Results(results=[result(f"case{number}") for number in range(700)]))
    assert len(browser.visible("tbody th")) == 200
    browser.focus("#more")
    browser.press("Enter")
    assert browser.visible("#count") == ["Showing 600 of 700 rows."]
    browser.type("repro", "case699")
    assert browser.visible("tbody th") == ["case699"]


def test_a_gate_shows_before_and_after(browser):
    browser.show(gate_of(old="persisting", fresh="new"))
    assert browser.visible("#map tr") == [
        "Repro Before 2.9.0 py3.12 After 2.10.0 py3.12",
        "fresh New ✓ clean 0/1 ! crash 1/1",
        "old Persisting ● crash 1/1 ● crash 1/1",
    ]


def test_a_bisection_shows_its_timeline(browser):
    browser.show(bisect_of())
    assert browser.visible("#timeline li") == [
        "2.1.0 ✓ failed 0 of 29 step 2 good",
        "2.2.0 ● failed 2 of 5 step 3 bad",
        "2.3.0 · untested step 1 it broke",
    ]


def test_evidence_shows_its_counts_and_no_verdict(browser):
    counts = [("known", "2.1.0", "3 of 3"), ("ok", "2.2.0", "0 of 6"), ("skipped", "2.3.0", "no")]
    browser.show(Results(results=[result("fork", *count, attempts=[]) for count in counts]))
    assert browser.visible("#map button") == ["● 3/3", "✓ 0/6", "· skip"]
    assert browser.visible("h1")[0].startswith("Evidence")


@pytest.mark.parametrize("kind", ["run", "gate", "bisect", "check"])
def test_the_page_shows_foreign_text_and_runs_none_of_it(browser, kind):
    browser.show(every_kind(HOSTILE)[kind])
    browser.evaluate("document.querySelector('#map button')?.click()")
    [shown] = browser.visible("main" if kind == "check" else "dialog")
    assert "</script><img src=x onerror=alert(1)>" in shown
    assert browser.evaluate("[document.images.length, document.links.length]") == [0, 0]
