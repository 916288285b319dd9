"""A real browser, driven by real key presses and clicks."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess

# Chrome first: on Ubuntu, only a packaged browser is allowed to start its sandbox.
BROWSERS = ("google-chrome", "chromium", "chromium-browser")
PROGRAM = next(filter(None, map(shutil.which, BROWSERS)), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe"
)
KEYS = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowRight": 39, "ArrowDown": 40}
KEYS["PageDown"] = 34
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
        self.files = (folder / f"{number}.html" for number in itertools.count())
        self.session, self.unread, self.events = {}, b"", []

    def attach(self):
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def resize(self, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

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

    def show(self, page, address=""):
        file = next(self.files)
        file.write_text(page, encoding="utf-8")
        self.load("Page.navigate", url=file.as_uri() + address)

    def load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def evaluate(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, condition):
        self.evaluate(
            f"(async () => {{ while (!({condition})) await new Promise(r => setTimeout(r)) }})()"
        )

    def back(self):
        self.evaluate(
            "new Promise(r => { addEventListener('popstate', () => r()); history.back() })"
        )

    def on_screen(self, selector):
        """Whether it can be seen without scrolling."""
        return self.evaluate(
            f"(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight"
            f" && box.left >= 0 && box.right <= innerWidth)"
            f"(document.querySelector({selector!r}).getBoundingClientRect())"
        )

    def click(self, selector):
        x, y = self.evaluate(
            f"(e => (e.scrollIntoView({{block: 'center'}}), e = e.getBoundingClientRect(),"
            f" [e.x + e.width / 2, e.y + e.height / 2]))(document.querySelector({selector!r}))"
        )
        self.drag((x, y))

    def drag(self, *points):
        steps = [("Pressed", points[0]), *(("Moved", one) for one in points[1:])]
        for kind, (x, y) in (*steps, ("Released", points[-1])):
            event = {"type": f"mouse{kind}", "button": "left", "clickCount": 1}
            self.call("Input.dispatchMouseEvent", x=x, y=y, **event)

    def copy(self, selector):
        """Press the copy button in there with the keyboard, and paste what it copied."""
        self.focus(f"{selector} .copy")
        self.press("Enter")
        self.until("document.activeElement.textContent === 'Copied'")
        self.evaluate("document.activeElement.after(pad = document.createElement('textarea'))")
        self.focus("textarea")
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
        return self.evaluate("pad.remove(), pad.value")

    def visible(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility())"
            ".map(e => e.innerText.replace(/\\s+/g, ' ').trim())"
        )

    def focus(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).focus()")

    def type(self, field, text):
        self.evaluate(f"(e => (e.focus(), e.select()))(document.querySelector('[name={field}]'))")
        self.call("Input.insertText", text=text)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r", " ": " "}.get(key, "")
            event = {"key": key, "windowsVirtualKeyCode": KEYS[key], "text": text}
            self.call("Input.dispatchKeyEvent", type="keyDown", **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)


@contextlib.contextmanager
def running(folder):
    browser = Browser(PROGRAM, folder)
    with browser.process:
        try:
            browser.attach()
            yield browser
        finally:
            os.killpg(browser.process.pid, signal.SIGKILL)
