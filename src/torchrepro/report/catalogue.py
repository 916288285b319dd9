"""The catalogue and its evidence: on the screen, as a page of the docs, and as results."""

from collections import defaultdict
from collections.abc import Sequence

from torchrepro.core.formats.header import Header
from torchrepro.core.privacy import shell
from torchrepro.core.results.model import Build, Record, Repro, Result, Results, Status, Verdict
from torchrepro.core.text import counted
from torchrepro.report.screen import Cell, Screen

_VERDICTS: dict[Status, Verdict] = {"reproduced": "known", "clean": "ok", "skipped": "skipped"}


def affected_text(header: Header) -> str:
    return "unconfirmed" if header.unconfirmed else "; ".join(map(str, header.affected)) or "none"


def workaround_text(repro: Repro) -> str:
    """Give the advice, and say how it has fared."""
    if repro.workaround is None:
        return "None is known."
    records = (r for r in repro.evidence or () if not repro.why_masked(r.torch, r.exact_python))
    tried = [record for record in records if record.workaround]
    failed = sorted({record.release for record in tried if not record.is_clean})
    clean = {record.release for record in tried} - set(failed)
    fared = f"Clean on {counted(len(clean), 'release')}" if tried else "Not run"
    if failed:
        fared += f"; fails on {', '.join(map(str, failed))}"
    return f"{repro.workaround} ({fared}.)"


def evidence_results(repros: Sequence[Repro]) -> Results:
    """Make one result, without attempts, for each repro and build on record."""
    groups: dict[tuple[str, str, str, str | None], list[Record]] = defaultdict(list)
    by_id = {repro.id: repro for repro in repros}
    for repro in repros:
        for record in sorted(repro.evidence or (), key=lambda record: record.key):
            if not record.workaround:
                groups[repro.id, record.torch, record.python, record.backend].append(record)
    by_build = sorted(groups, key=lambda group: groups[group][0].key[:2])
    return Results(command="list", results=[_result(by_id[g[0]], groups[g]) for g in by_build])


def _result(repro: Repro, records: list[Record]) -> Result:
    first = records[0]
    failures = sum(record.failures for record in records)
    others = sum(record.other_failures for record in records)
    attempts = sum(record.attempts for record in records)
    counts: dict[Status, int] = {"reproduced": failures, "other-failure": others, "clean": attempts}
    status = next((status for status, count in counts.items() if count), None) or "skipped"
    summary = f"{failures} of {attempts}" + f", and {others} failed in another way" * bool(others)
    name = repro.name_to_run or repro.id
    return Result(
        repro=repro.id,
        backend=first.backend,
        build=Build(python=first.python, torch=first.torch, platform=first.platform),
        status=status,
        verdict=_VERDICTS.get(status, "unexpected"),
        summary=summary if attempts else "this torch lacks the API",
        title=repro.title,
        area=repro.area,
        reports=repro.reports,
        rerun=shell.join(
            ["torchrepro", "run", name, "--torch", str(first.release), "--python", first.python], {}
        ),
    )


def catalogue_page(repros: Sequence[Repro]) -> str:
    causes = {repro.same_cause_as or repro.id for repro in repros}
    lines = [
        "# The catalogue",
        "",
        f"{len(repros)} repros for {len(causes)} causes.",
        "A range with no upper end fails on the newest release on record that has the API;",
        "one with no lower end, on the oldest.",
        "`torchrepro list --markdown docs/catalogue.md` writes this page, and `torchrepro show ID`",
        "gives the counts for each build.",
    ]
    for area in sorted({repro.area for repro in repros}):
        lines += ["", f"## {area}", ""]
        lines += [
            "| Repro | What goes wrong | Affected | Workaround |",
            "| --- | --- | --- | --- |",
        ]
        lines += [_row(repro) for repro in repros if repro.area == area]
    return "\n".join(lines) + "\n"


def _row(repro: Repro) -> str:
    what = f"[{repro.title}]({repro.reports[0]})." if repro.reports else f"{repro.title}."
    what += " Needs a user's mistake." * repro.user_error
    what += " The trigger is ours." * repro.own_trigger
    what += f" Same cause as `{repro.same_cause_as}`." if repro.same_cause_as else ""
    link = f"[`{repro.id}`](../repros/{repro.id}.py)"
    cells = (link, what, f"`{affected_text(repro)}`", workaround_text(repro))
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def show_list(repros: Sequence[Repro], screen: Screen) -> None:
    heads: list[Cell] = [
        (word, "bold") for word in ("repro", "area", "affected", "what goes wrong")
    ]
    rows = [[r.id, r.area, affected_text(r), r.title + " *" * r.user_error] for r in repros]
    screen.table([heads, *rows])
    count = counted(len(repros), "repro")
    screen.line(f"\n{count}. *: needs a user's mistake. `torchrepro show ID` says more.")
