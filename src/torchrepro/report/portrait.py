"""One repro in plain sentences, as `show` prints it."""

import textwrap
from collections.abc import Iterable

from torchrepro.core.formats.header import TRIGGER, Signature
from torchrepro.core.results.model import Repro
from torchrepro.core.text import counted
from torchrepro.report.catalogue import evidence_results, workaround_text
from torchrepro.report.ranges import affected_words, range_words
from torchrepro.report.screen import Cell, Screen

_WIDEST = 100
_OUTCOMES = {
    "crash": "crashes",
    "hang": "hangs",
    "exception": "raises an exception",
    "exit": "exits with a non-zero status",
}
_PROCESSES = {"main": "the main process", "child": "a child process", None: "a process"}
_PHASES = {"import": " while importing torch", "exit": " after the script's last line"}


def show_repro(repro: Repro, screen: Screen) -> None:
    screen.line(f"{repro.id}: {repro.title}", "bold")
    paragraphs = [
        *(repro.mechanism or "").split("\n\n"),
        " ".join(filter(None, [_affected(repro), *_conditions(repro)])),
        _failures(repro.signatures),
        f"Workaround: {workaround_text(repro)}",
        " ".join(_running(repro)),
    ]
    width = min(screen.width, _WIDEST)
    for text in filter(None, paragraphs):
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        screen.line("\n".join(["", *lines]))
    screen.line()
    links = {"Report": repro.reports, "Fix": repro.fixes, "Script": [repro.path]}
    screen.table([[(f"{label}:", "bold"), one] for label, some in links.items() for one in some])
    if measured := evidence_results([repro]).results:
        screen.line("\nFailed attempts on record, newest build first:", "bold")
        rows: list[list[Cell]] = [
            [r.build.torch or "", f"py{r.build.python} {r.backend or ''}".strip(), r.summary]
            for r in reversed(measured)
        ]
        screen.table(rows)


def _series(words: Iterable[str], last: str = "and") -> str:
    *others, final = [*words] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def _affected(repro: Repro) -> str:
    if repro.unconfirmed:
        return "It has never yet been seen failing, so a clean run proves nothing."
    unproven = _series(repro.unconfirmed_backends, "or")
    text = f"It {affected_words(repro)}."
    return f"{text} It has not been seen failing with {unproven}." if unproven else text


def _use(trigger: str) -> str:
    found = TRIGGER.fullmatch(trigger.strip())
    assert found
    name = f"the method {found['name'][1:]}" if found["name"][0] == "." else found["name"]
    return f"{name} with {found['keyword']}" if found["keyword"] else name


def _conditions(repro: Repro) -> list[str]:
    uses = ", and also ".join(_series(map(_use, one.split("|")), "or") for one in repro.triggers)
    return [
        f"To meet it, a program must use {uses}." * bool(uses),
        "It takes a mistake in the user's code." * repro.user_error,
        "It does not happen every time." * repro.race,
        f"It has the same cause as {repro.same_cause_as}." * bool(repro.same_cause_as),
    ]


def _failures(signatures: list[Signature]) -> str:
    forms = " Or ".join(map(_failure, signatures))
    return forms and f"When it fails, {forms}"


def _failure(signature: Signature) -> str:
    text = f"{_PROCESSES[signature.process]} {_OUTCOMES[signature.outcome]}"
    text += f" with {_series(signature.signal, 'or')}" * bool(signature.signal)
    text += _PHASES.get(signature.phase or "", "")
    frames = {"native": signature.native, "Python": signature.python}
    clues = [f"its {kind} stack has {_series(names)}" for kind, names in frames.items() if names]
    clues += [f'its message fits the pattern "{signature.message}"'] * bool(signature.message)
    return f"{'; '.join([text, *clues])}."


def _running(repro: Repro) -> list[str]:
    needs = repro.needs
    wanted = [
        *[counted(needs.gpus, "GPU")] * bool(needs.gpus),
        *["a C++ compiler"] * needs.compiler,
        *(f"a CPU with {feature}" for feature in needs.cpu),
        *(f"the library lib{library}" for library in needs.libraries),
        *(f"the program {program}" for program in needs.programs),
        *(f"the package {package}" for package in needs.packages),
    ]
    sentences = [
        f"The repro is in the area {repro.area}.",
        f"It runs with {_series(repro.backends, 'or')}." * bool(repro.backends),
        f"It needs {_series(wanted)}." * bool(wanted),
        "It is slow, so a plain run leaves it out." * repro.slow,
        *(f"It is not tried on {range_words(mask)} ({mask.by})." for mask in repro.masked),
        *(f"Its {name} can be {p.min} to {p.max}." for name, p in repro.parameters.items()),
    ]
    return [*filter(None, sentences)]
