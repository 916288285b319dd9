"""A view as Markdown, for a job summary, a comment or an issue: the verdict first."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from torchrepro.core.results.model import Result
from torchrepro.report import view as shown
from torchrepro.report import wording
from torchrepro.report.markup import MOST_ROWS, clipped, code, facts, fence, table, text
from torchrepro.report.screen import inert

COMMENT_LIMIT = 65_536
_LEFT_OUT = "_The rest does not fit in a comment; `--html` and `--json` have all of it._"
_MOST_COLUMNS = 8


def render(view: shown.View, limit: int = COMMENT_LIMIT) -> str:
    """Pieces come in order of importance and are kept or dropped whole, so none is left open."""
    errors = fence(clipped("\n".join(view.errors).splitlines(), 40))
    opening = [f"## {text(view.headline)}", f"**Errors**\n\n{errors}" if view.errors else ""]
    kept, room = [], limit - len(_LEFT_OUT) - 1
    for piece in filter(None, (*opening, *map(_prose, view.notes), *_pieces(view.blocks))):
        kept.append(inert(piece))
        room -= len(kept[-1].encode()) + 2  # in bytes, which no way of counting characters exceeds
        if room < 0:
            kept[-1] = _LEFT_OUT
            break
    return "\n\n".join(kept) + "\n"


def _pieces(blocks: Iterable[shown.Block]) -> Iterator[str]:
    for block in shown.shown_in("markdown", blocks):
        match block:
            case shown.Text():
                yield _prose(block.text)
            case shown.Verbatim():
                yield fence(block.text.rstrip(), block.language)
            case shown.Table():
                yield table(block.head, [[*map(_cell, row)] for row in block.rows])
            case shown.Resembling() if block.candidates:
                yield fence("\n".join(wording.resemblance_lines(block.candidates)))
            case shown.Section() if any(shown.shown_in("markdown", block.blocks)):
                yield f"### {block.title} ({block.count})"
                yield from _pieces(block.blocks)
            case shown.Card():
                yield _card(block)
            case shown.Details():
                yield _card(block.card)
            case shown.Grid():
                yield _grid(block.results)


def _prose(sentence: str) -> str:
    """Our own sentence, which may hold a name or a flag."""
    words = sentence.split()
    return " ".join(w if re.fullmatch(r"[A-Za-z]+[,.:]?|/", w) else text(w) for w in words)


def _cell(cell: str | shown.Text) -> str:
    if isinstance(cell, str):
        return text(cell)
    written = code(cell.text) if cell.is_code else text(cell.text)
    return f"**{written}**" if cell.tone == "strong" and written else written


def _card(card: shown.Card) -> str:
    if card.is_brief:
        return f"{code(card.name)}: {text(card.summary)}"
    known = {"Result": card.summary, **wording.facts_of(card.title, card.facts, card.resembles)}
    quotes = {label: wording.code_lines(found) for label, found in card.code.items()}
    commands = "\n".join(filter(None, card.commands.values()))
    parts = [
        f"#### {code(card.name)} {text(card.about)}".rstrip(),
        *(f"{label}:\n\n{fence(lines)}" for label, lines in quotes.items() if lines),
        facts([*known.items(), *(("Upstream", url) for url in card.links)]),
        _failures(card.result) if card.result else "",
        commands and fence(commands, "sh"),
        card.waiver and f"To accept it, add to `pyproject.toml`:\n\n{fence(card.waiver, 'toml')}",
    ]
    return "\n\n".join(filter(None, parts))


def _failures(result: Result) -> str:
    lines = []
    for attempt in result.distinct_failures[:2]:
        lines += [attempt.title, *wording.failure_lines(attempt, most_frames=8, most_stacks=3)]
        lines += wording.last_lines(attempt, 8)
    summary = "<details><summary>Stacks and output</summary>"
    return f"{summary}\n\n{fence(clipped(lines, 80))}\n\n</details>" if any(lines) else ""


def _grid(results: Sequence[Result]) -> str:
    """Cases by builds; where that is too large to read, one row a build."""
    builds: dict[str, list[Result]] = defaultdict(list)
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        builds[result.build.label].append(result)
        said = wording.cell_text(result)
        cell = f"**! {said}**" if wording.needs_attention(result) else said
        cells[result.name, result.build.label].append(cell)
    names = list(dict.fromkeys(result.name for result in results))
    if len(names) > MOST_ROWS or len(builds) > _MOST_COLUMNS:
        rows = [[text(label), wording.counts(group)] for label, group in builds.items()]
        return table(["Build", "Cases"], rows)
    rows = [[code(name), *(", ".join(cells[name, b][:4]) for b in builds)] for name in names]
    return f"{table(['', *map(text, builds)], rows)}\n\n{wording.GRID_LEGEND}" if rows else ""
