"""The HTML pages in a real browser, on a laptop's screen and on a phone's."""

import datetime
import functools
import json
import platform

import browser as browsers
import pytest
from samples import (
    HOSTILE,
    as_html,
    bisect_of,
    every_kind,
    gate_of,
    result,
)
from standin import SEGV, torch_wheel

from torchrepro import api
from torchrepro.commands.gate.waivers import decide
from torchrepro.commands.list.answer import ListAnswer
from torchrepro.commands.list.ranges import affected_words
from torchrepro.commands.list.releases import Release
from torchrepro.commands.run.answer import RunAnswer
from torchrepro.core.formats.header import Header
from torchrepro.core.formats.settings import Waiver
from torchrepro.core.results import model
from torchrepro.core.results.model import Record, Repro

LAPTOP, PHONE = 1280, 390
RELEASES = ("1.12.1", "2.1.0", "2.1.2", "2.2.0", "2.2.1", "2.3.1", "2.4.0", "2.16.0")
ISSUE = "https://github.com/pytorch/pytorch/issues/123558"
RERUN = "torchrepro run 'my  job.py' --torch 2.10.0 --memory-limit 200MB --no-trace -- '##[x]'"
RESEMBLES = model.Resemblance(
    repro="nested", strength="strong", because="its stack", workaround="Use one.", reports=[ISSUE]
)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if browsers.PROGRAM is None:
        pytest.skip("needs chromium or google-chrome on PATH")
    with browsers.running(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture(params=[LAPTOP, PHONE])
def browser(chromium, request):
    chromium.resize(request.param)
    return chromium


@pytest.fixture
def laptop(chromium):
    chromium.resize(LAPTOP)
    return chromium


def repro(id, counts=(), **fields):
    """`counts` gives the failures in 3 attempts, by release."""
    records = [
        Record(torch=torch, python="3.12", platform="linux-x86_64", failures=failures, attempts=3)
        for torch, failures in dict(counts).items()
    ]
    usual = {"title": f"The {id} fails", "signatures": [{"outcome": "crash", "signal": "SIGBUS"}]}
    return Repro(id=id, path=f"{id}.py", evidence=records, **usual | fields)


@functools.cache
def evidence_page():
    store = repro(
        "store",
        {"2.1.2": 0, "2.2.0": 3, "2.3.1": 3, "2.4.0": 0, "2.16.0": 0},
        area="distributed",
        affected=[{"introduced": "2.2.0", "fixed": "2.4.0", "python": ">=3.12"}],
        signatures=[{"outcome": "crash", "signal": "SIGSEGV"}],
        mechanism="It drops the `GIL` too early.",
        workaround="Use Python 3.11.",
        reports=[ISSUE],
        script="import torch\n" + "torch.work()\n" * 80,
    )
    loader = repro(
        "loader", {"2.3.1": 0, "2.4.0": 3, "2.16.0": 3}, affected={"introduced": "2.4.0"}
    )
    nccl = repro("nccl", unconfirmed=True, area="distributed", backends=["nccl"])
    releases = [
        Release(torch=torch, pythons=["3.11", "3.12"], assumed="3.12") for torch in RELEASES
    ]
    releases[0] = Release(torch=RELEASES[0], pythons=["3.10"], assumed="3.10")
    return as_html(ListAnswer(repros=[nccl, store, loader], releases=releases))


@functools.cache
def catalogue_page():
    return as_html(api.list("gloo_teardown_order", "compile_int_modulo_zero"))


@functools.cache
def run_page():
    title = "SIGSEGV in a child: pthreadpool_destroy"
    store = result("store", "unexpected", "2.10.0", "the last words", area="distributed")
    store.attempts[0].title, store.attempts[0].log = title, "/logs/store.log"
    store.rerun, store.resembles = RERUN, [RESEMBLES]
    quiet = result("fork", "ok", "2.10.0", area="data")
    quiet.attempts[0].log = "/logs/empty.log"
    cases = [
        quiet,
        result("fork", "known", "2.9.0", area="data"),
        result("store", "skipped", "2.9.0", area="distributed", title="A Store Dies"),
        store,
    ]
    return as_html(RunAnswer(results=cases))


def names(browser):
    return browser.evaluate(
        "[...document.querySelectorAll('#map tbody th')].filter(name => name.checkVisibility())"
        ".map(name => name.querySelector('code').textContent)"
    )


def columns(browser):
    return [text.split()[0] for text in browser.visible("thead [data-torch]")]


def test_a_row_says_what_it_affects_and_opens_to_cause_workaround_links_and_script(browser):
    browser.show(evidence_page())
    assert browser.events.count("Network.requestWillBeSent") == 1  # the page itself
    assert columns(browser) == list(RELEASES[::-1])
    assert browser.visible(".affects") == [
        "affects 2.4.0 and newer",
        "affects 2.2.0 to 2.3.1 on Python 3.12 or newer",
        "unconfirmed: never yet seen failing",
    ]
    browser.click("[data-open=store]")
    [opened] = browser.visible("dialog")
    for part in ("Fixed in 2.4.0", "Use Python 3.11.", "drops the GIL too early", "torch.work()"):
        assert part in opened
    assert browser.evaluate("document.querySelector('dialog a').href") == ISSUE
    browser.evaluate("document.querySelector('dialog .section').scrollIntoView()")
    assert not browser.on_screen("dialog .about")
    assert browser.on_screen("dialog form button")


def test_no_cell_is_blank_and_a_release_that_was_not_run_keeps_its_failures(browser):
    browser.show(evidence_page())
    assert "".join(browser.visible("[data-id=store] td")) == "✓✓●○●✓?·"
    assert "".join(browser.visible("[data-id=nccl] td")) == "?" * len(RELEASES)
    browser.click("[data-torch='2.2.1'] button")
    assert browser.visible("#verdict [role=status]") == [
        "torch 2.2.1 on Python 3.12: 1 known failure affects it, 0 do not, 2 unknown."
    ]
    assert browser.visible("td")[0] == "○ Affected, inferred it fails on 2.2.0 and 2.3.1"
    assert browser.visible(".avoid") == ["Workaround: Use Python 3.11."]
    browser.focus("[name=python]")
    browser.press("ArrowDown", "ArrowDown")
    assert "on Python 3.11: 0 known failures" in browser.visible("#verdict")[0]
    browser.back()
    browser.type("torch", "2.3.1 2.4.0")
    assert (
        "from 2.3.1 to 2.4.0 brings 1 and ends 1. For 1 more, that is unknown"
        in browser.visible("#verdict")[0]
    )


def test_the_catalogue_gets_the_answers_of_check(laptop, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    repros = api.list("*store*", "nccl_teardown_order")
    laptop.show(as_html(repros))
    for torch, python in (("2.7.0", "3.13"), ("2.3.1", "3.12"), ("1.10.1", "3.6")):
        laptop.evaluate(f"location.hash = 'torch={torch}&python={python}'")
        laptop.until(f"document.querySelector('#verdict').innerText.includes('{torch} on')")
        shown = laptop.evaluate(
            "Object.fromEntries([...document.querySelectorAll('td:not([hidden]) button')].map(b =>"
            " [b.closest('tr').dataset.id, [...b.classList, b.lastChild.textContent.trim()]]))"
        )
        found = {one.repro: one for one in api.check(torch, python=python).check.findings}
        assert shown == {
            id: [*dict.fromkeys([found[id].state, found[id].basis]), found[id].explanation]
            for id in (repro.id for repro in repros.repros)
        }


def test_a_fix_is_named_with_its_python_and_a_refused_python_is_not_tried(laptop):
    laptop.show(catalogue_page(), "#open=gloo_teardown_order@2.16.0&python=3.12")
    fix = "Fixed in 2.14.0 on Python 3.13.8 or newer; no release on Python before 3.13.8"
    assert fix in laptop.visible("dialog")[0]
    laptop.show(catalogue_page(), "#open=compile_int_modulo_zero@2.3.1&python=3.12")
    assert laptop.visible(".answer")[0].startswith("? Not tried on torch 2.3.1, Python 3.12")


def test_releases_that_are_compared_share_a_python(laptop):
    bug = repro("bug", {"2.15.0": 3, "2.16.0": 3}, affected={"python": "<3.13"})
    releases = [
        Release(torch="2.15.0", pythons=["3.12", "3.13"], assumed="3.13"),
        Release(torch="2.16.0", pythons=["3.12", "3.13"], assumed="3.12"),
    ]
    laptop.show(as_html(ListAnswer(repros=[bug], releases=releases)))
    assert laptop.visible("thead [data-torch]") == ["2.16.0 py3.12", "2.15.0 py3.12"]
    assert "brings 0 and ends 0" in laptop.visible("#verdict")[0]
    assert laptop.copy("#verdict") == "torchrepro check 2.16.0 --from 2.15.0 --python 3.12 --code ."


def test_what_is_pasted_into_a_filter_is_taken_as_it_was_meant(laptop):
    laptop.show(evidence_page())
    pasted = ("Segmentation fault (core dumped)", ISSUE, f"{ISSUE}#issuecomment-1", "segfault")
    for words in pasted:
        laptop.type("q", words)
        assert names(laptop) == ["store"]
    for words in (ISSUE[:-1], "#12355"):
        laptop.type("q", words)
        assert names(laptop) == []
    laptop.type("q", "2.3.1 distributed")
    assert (columns(laptop), names(laptop)) == (["2.3.1"], ["store", "nccl"])
    laptop.show(evidence_page())
    laptop.type("torch", "2.4.0+cu128")
    assert (columns(laptop), len(names(laptop))) == (["2.4.0"], 3)


def test_a_title_opens_for_the_release_that_is_chosen(laptop):
    laptop.show(evidence_page())
    laptop.click("[data-torch='2.2.0'] button")
    laptop.click("[data-open=store]")
    assert "Affected, measured on torch 2.2.0" in laptop.visible(".answer")[0]
    assert laptop.copy("dialog .run") == "torchrepro run store --torch 2.2.0 --python 3.12"


def test_the_dialog_scrolls_by_key_and_stays_when_a_selection_ends_outside_it(laptop):
    laptop.show(evidence_page())
    laptop.click("[data-open=store]")
    inside = laptop.evaluate(
        "(box => [box.x + 30, box.y + 8])(document.querySelector('.prose').getBoundingClientRect())"
    )
    laptop.drag(inside, (LAPTOP / 2, inside[1]), (LAPTOP - 5, inside[1]))
    assert "too early" in laptop.evaluate("getSelection().toString()")
    assert laptop.visible("dialog")
    laptop.drag((5, 5))
    laptop.until("!location.hash")
    laptop.click("[data-open=store]")
    laptop.press("PageDown")
    laptop.until("document.querySelector('#opened').scrollTop > 0")


def test_a_release_is_shown_on_the_python_that_check_assumes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    releases = api.list().releases
    assert [release for release in releases if release.assumed not in release.pythons] == []
    assert releases[0].assumed == api.check(releases[0].torch).check.build.python


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"fixed": "2.2.0"}, "2.1.2 and older"),
        ({"introduced": "2.3.1", "fixed": "2.4.0"}, "2.3.1"),
        ({"fixed": "1.0"}, "releases before 1.0"),
        ({"version": "2.4.0", "python": "==3.10.*"}, "2.4.0 on Python 3.10"),
        (
            {"python": "<3.13.8,>=3.9"},
            "every release that has the API on Python 3.9 or newer and before 3.13.8",
        ),
    ],
)
def test_ranges_in_words(entry, words):
    header = Header(affected=[entry], signatures=[{"outcome": "hang"}])
    assert affected_words(header, RELEASES) == f"affects {words}"


def test_filters_take_whole_versions_search_all_text_and_say_why_nothing_is_left(browser):
    browser.show(evidence_page())
    browser.type("torch", "2.1")
    assert columns(browser) == ["2.1.2", "2.1.0"]
    browser.type("torch", "torch==2.4.0")
    assert browser.visible("fieldset b") == ["1", "1", "1"]
    for words in ("sigsegv", "#123558", "GIL early", "2.2"):
        browser.type("q", words)
        assert names(browser) == ["store"]
    assert browser.visible("fieldset b") == ["0", "0", "1"]

    def why_empty():
        assert names(browser) == []
        return browser.visible("#empty span")[0]

    browser.click("[value=unaffected]")
    assert "unticked" in why_empty()
    browser.type("q", "a(b")
    assert why_empty() == "No row mentions “a(b”."
    browser.type("torch", "2.9")
    assert why_empty() == "No torch here is “2.9”. This page goes from 1.12.1 to 2.16.0."
    browser.click("#empty button")
    assert len(names(browser)) == 3
    browser.show(evidence_page(), "#torch=1.12&python=3.12")
    assert why_empty() == "There is no build of torch 1.12 for Python 3.12 here."


@pytest.mark.parametrize(("page", "cell"), [(evidence_page, "store@2.3.1"), (run_page, "3")])
def test_links_reload_and_back_work(browser, page, cell):
    browser.show(page())
    everything = names(browser)
    browser.type("q", "sig")
    browser.call("Input.insertText", text="segv")
    browser.click(f"[data-open='{cell}']")
    opened = browser.visible("dialog")
    browser.load("Page.reload")
    assert browser.visible("dialog") == opened != []
    link = browser.evaluate("location.hash")
    browser.back()
    assert (browser.visible("dialog"), names(browser)) == ([], ["store"])
    browser.back()
    assert names(browser) == everything
    assert browser.evaluate("document.forms.filters.q.value") == ""

    browser.show(page(), link)
    assert browser.visible("dialog") == opened
    browser.click("dialog form button")
    browser.until("location.hash === '#q=sigsegv'")
    assert (browser.visible("dialog"), names(browser)) == ([], ["store"])


@pytest.mark.parametrize("page", [evidence_page, run_page])
def test_an_address_that_names_nothing_opens_nothing(laptop, page):
    laptop.show(page(), "#open=constructor&hide=x&zzz")
    assert (laptop.visible("dialog"), "store" in names(laptop)) == ([], True)


def test_a_command_is_copied_as_it_is_and_wraps_only_between_words(browser):
    browser.show(run_page())
    assert browser.copy("article figure") == RERUN
    assert browser.evaluate(
        "[...document.querySelectorAll('article pre span')].every(word => {"
        " const range = new Range(); range.selectNodeContents(word);"
        " return range.getClientRects().length < 2 })"
    )


def test_a_command_copied_from_the_evidence_reruns_its_failure(laptop, cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    script = cli.repro('affected = [{introduced = "2.4.0"}]', name="our bug")
    record = {"torch": "2.4.0", "python": cli.python, "platform": "linux-x86_64"}
    records = [record | {"failures": 1, "attempts": 1}]
    cli.write("evidence/our bug.json", json.dumps({"records": records}))
    cli("list", script, "--html", "evidence.html")
    page = (cli.folder / "evidence.html").read_text()
    laptop.show(page, "#open=our bug")
    assert "SIGSEGV" in cli.shell(laptop.copy("dialog .run")).stdout


def test_a_cell_names_the_backend_and_the_patch_of_python_that_fail(laptop):
    bug = repro("bug", {"2.4.0": 3}, affected={"python": "<3.12.8"}, backends=["gloo", "nccl"])
    bug.evidence[0].backend, bug.evidence[0].python_patch = "gloo", "3.12.1"
    laptop.show(as_html(ListAnswer(repros=[bug])), "#open=bug@2.4.0")
    assert laptop.visible(".answer") == [
        "● Affected, measured on torch 2.4.0, Python 3.12: failed 3 of 3."
    ]
    command = "torchrepro run bug --backend gloo --torch 2.4.0 --python 3.12.1"
    assert laptop.copy("dialog .run") == command


def test_a_run_starts_with_signal_and_place_and_what_it_resembles(browser):
    browser.show(run_page())
    assert browser.visible("article h3") == ["SIGSEGV in a child: pthreadpool_destroy"]
    assert browser.visible("article dd")[0] == "train.py:7 the last words"
    assert browser.on_screen("article dd")
    assert "strong resemblance nested" in browser.visible(".resemblance")[0]
    assert "Use one." in browser.visible(".resemblance")[0]


def test_the_map_puts_findings_first_and_the_newest_first_and_needs_no_colour(browser):
    browser.show(run_page())
    assert (columns(browser), names(browser)) == (["2.10.0", "2.9.0"], ["store", "fork"])
    assert browser.visible("td") == ["! crash 1/1", "· skipped", "✓ clean 0/1", "● crash 1/1"]
    browser.focus("[name=area]")
    browser.press("ArrowDown")
    assert names(browser) == ["fork"]


def test_a_cell_is_reached_opened_and_left_by_keyboard_and_names_no_empty_log(browser):
    browser.show(run_page())
    browser.focus("fieldset label:last-of-type input")
    browser.press("Tab", "Enter")
    [opened] = browser.visible("dialog")
    assert opened.startswith("store on 2.10.0 / py3.12")
    for part in ("pthreadpool_destroy", "train.py:7", "the last words", "/logs/store.log"):
        assert part in opened
    browser.press("Tab")
    assert browser.visible(":focus") == ["Copy"]
    browser.press("Escape")
    browser.until("!location.hash")
    browser.press("ArrowDown")
    assert browser.visible(":focus") == ["✓ clean 0/1"]
    browser.press("Enter")
    assert browser.visible("dialog")[0].endswith("It printed nothing.")


def test_a_long_map_shows_some_rows_and_filters_all(laptop):
    laptop.show(as_html(RunAnswer(results=[result(f"case{number}") for number in range(700)])))
    assert len(names(laptop)) == 200
    laptop.click("#more")
    assert laptop.visible("#count") == ["600 of 700 rows"]
    laptop.type("q", "case699")
    assert names(laptop) == ["case699"]


def test_a_gate_shows_both_sides_and_explains_its_findings(browser):
    results = gate_of(old="persisting", fresh="new")
    finding = results.gate.findings[1]
    finding.confidence, finding.relevant, finding.after = 0.99, ["src/a.py:3"], ["test_a"]
    browser.show(as_html(results))
    assert browser.visible("h1") == ["Gate blocked: 1 new failure."]
    [card] = browser.visible("article")
    for part in ("99% that the builds really differ", "Your code src/a.py:3", "After test_a"):
        assert part in card
    assert (columns(browser), names(browser)) == (["Before", "After"], ["fresh", "old"])
    assert browser.visible("#map td") == [
        "✓ clean 0/1",
        "! crash 1/1",
        "● crash 1/1",
        "● crash 1/1",
    ]


@pytest.mark.parametrize(
    ("category", "tone", "section"),
    [("fixed", "good", "Fixed"), ("waived", "good", "Waived"), ("inconclusive", "unsure", "")],
)
def test_a_gate_that_does_not_block_says_why_and_opens_its_cases(browser, category, tone, section):
    answer = gate_of("the reason", job=category)
    browser.show(as_html(answer))
    assert browser.visible(f"header.{tone} h1") == [answer.view().headline]
    assert ("passed" in answer.view().headline) == (tone == "good")
    browser.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    [listed] = [text for text in browser.visible(".section") if "job" in text]
    assert listed.startswith(section)
    assert "the reason" in listed
    assert (columns(browser), names(browser)) == (["Before", "After"], ["job"])
    browser.click("td:last-child button")
    assert browser.visible("#heading")[0].startswith("job on 2.10.0")


def decided(results, *waivers):
    """The gate as it stands under these waivers, each given as its fields."""
    for finding in results.gate.findings:
        finding.unwaived = "new" if finding.category == "new" else None
    decide(results, [Waiver(**fields) for fields in waivers], datetime.date(2030, 1, 1))
    return results


def test_a_gate_opens_with_its_causes_and_has_one_card_for_each(browser):
    results = gate_of(**{f"test_{number}": "new" for number in range(30)})
    results.results[-1].attempts[0].signal = "SIGBUS"
    browser.show(as_html(decided(results)))
    assert browser.visible(".bad h1") == ["Gate blocked: 30 new failures, from 2 causes."]
    assert browser.visible(".section tr")[1:] == [
        "29 cases train.py:7 Crash in pthreadpool_destroy",
        "1 case train.py:7 SIGBUS in pthreadpool_destroy",
    ]
    assert browser.on_screen(".section tr:last-child")
    many, _ = browser.visible("article")
    assert "(and 28 more cases, for the same cause)" in many
    assert len(names(browser)) == 30


def test_a_gate_that_passes_is_green_and_still_says_what_it_left_open(browser):
    results = decided(gate_of(fine="clean", mended="fixed", old="persisting"))
    results.notes, results.gate.packages = ["It ran once."], {"numpy": ("1.26.4", None)}
    browser.show(as_html(results))
    assert browser.visible(".good h1") == ["Gate passed: no new failure."]
    assert (browser.visible(".notice"), browser.visible("article")) == (["It ran once."], [])
    assert browser.visible("summary") == ["Fixed 1", "Persisting 1", "Packages that move 1"]
    assert not any(cell.startswith(("!", "?")) for cell in browser.visible("#map td"))
    browser.click(".section:has(table) summary")
    assert browser.visible(".section td") == ["numpy", "1.26.4", "none"]


def test_a_waived_gate_is_green_and_shows_the_reason_until_the_waiver_expires(browser):
    waiver = {"repro": "fresh", "reason": "We never profile"}
    browser.show(as_html(decided(gate_of(fresh="new"), waiver)))
    assert browser.visible(".good h1") == ["Gate passed: no new failure, except 1 waived."]
    assert "Waived We never profile" in browser.visible("article")[0]
    assert browser.visible("summary") == ["Waived 1"]
    assert browser.visible("#map td") == ["✓ clean 0/1", "● crash 1/1"]
    browser.show(as_html(decided(gate_of(fresh="new"), waiver | {"expires": "2029-12-31"})))
    assert "its waiver expired on 2029-12-31" in browser.visible(".bad + main article")[0]
    browser.click("article summary")
    assert 'repro = "fresh"' in browser.copy("article details")


def test_a_gate_that_could_not_tell_is_not_green_and_says_why(browser):
    results = gate_of("the budget ended", slow="inconclusive", fine="clean")
    results.errors = ["gloo is required, but was skipped"]
    browser.show(as_html(decided(results)))
    assert browser.visible(".unsure h1") == ["Gate could not tell."]
    assert browser.on_screen(".error")
    assert "the budget ended" in browser.visible("article")[0]
    assert (names(browser)[0], browser.visible("#map td")[1][0]) == ("slow", "?")


def test_two_suites_keep_their_own_rows_for_one_test(laptop):
    tests = [result("t.py::test", suite=suite) for suite in ("pytest -n 2", "pytest")]
    laptop.show(as_html(RunAnswer(results=tests)))
    assert laptop.visible("tbody th") == ["t.py::test pytest -n 2", "t.py::test pytest"]


def test_a_bisection_shows_its_timeline_and_is_green_only_for_a_fix(browser):
    results = bisect_of()
    browser.show(as_html(results))
    assert browser.visible(".timeline li") == [
        "2.1.0 ✓ failed 0 of 29 step 2 good",
        "2.2.0 ● failed 2 of 5 step 3 bad",
        "2.3.0 · untested step 1 it broke",
    ]
    assert browser.visible(".bad h1") == ["Broke between 2.1.0 and 2.2.0."]
    browser.click(".timeline button")
    assert browser.visible("#heading") == ["train on 2.2.0 / py3.12"]
    results.bisect.finds = "fix"
    browser.show(as_html(results))
    assert browser.visible(".good h1")[0].startswith("Fixed between")


def test_a_bisection_that_untested_builds_leave_open_shows_them_between_its_ends(browser):
    results = bisect_of("it did not install", conclusive=False)
    good, bad, untested = results.bisect.steps
    untested.torch, results.bisect.steps = "2.1.2", [good, untested, bad]
    results.bisect.untested = ["2.1.2"]
    browser.show(as_html(results))
    assert "Could not be tested 2.1.2" in browser.visible("article")[0]
    assert browser.visible(".timeline li")[1] == "2.1.2 · untested step 1 it did not install"
    assert [end.split()[0] for end in browser.visible(".timeline .end")] == ["2.1.0", "2.2.0"]
    assert browser.visible("header.unsure h1") == [results.view().headline]


def test_a_ranking_shows_what_counts_against_each_release(laptop):
    laptop.show(as_html(every_kind("x")["rank"]))
    assert laptop.visible("summary")[0] == (
        "1 x pyx 1 missing name 1 relevant failure 1 known failure 0 unknown failures"
    )


def test_check_and_rank_show_the_source_the_title_and_the_fix(browser, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_text("import torch\n" + "torch.profiler.profile()\n" * 7)
    options = {"python": "3.12", "code": ["a.py"], "area": ["profiler"]}
    for answer in (api.check("2.4.0", **options), api.rank("==2.4.*", **options)):
        browser.show(as_html(answer))
        [card] = browser.visible("article")
        for part in ("inside another", "a.py:2 torch.profiler.profile()", "and 2 more", "in 2.8.0"):
            assert part in card
    assert browser.visible(".why")[1] == "as good as 2.4.1, but older"


@pytest.mark.parametrize("kind", [*every_kind("x"), "list"])
def test_every_page_fits_and_shows_foreign_text_without_running_it(laptop, kind):
    text = HOSTILE + " " + "0123456789abcdef" * 8
    words = dict.fromkeys(("title", "mechanism", "script", "workaround", "area"), text)
    listed = ListAnswer(repros=[repro(text, {"2.4.0": 3}, reports=[text], **words)])
    laptop.show(as_html((every_kind(text) | {"list": listed})[kind]))
    laptop.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    laptop.evaluate("document.querySelector('[data-open]')?.click()")
    for width in (LAPTOP, PHONE):
        laptop.resize(width)
        assert laptop.evaluate(
            "[...document.querySelectorAll('html, dialog, #opened')]"
            ".map(box => box.scrollWidth - box.clientWidth)"
        ) == [0, 0, 0]
    shown = laptop.visible("dialog") or laptop.visible("body")
    assert "</script><img src=x onerror=alert(1)>" in shown[0]
    assert laptop.evaluate("[document.images.length, document.links.length]") == [0, 0]
