"""The catalogue and its evidence, as a page and as results."""

from collections import defaultdict
from collections.abc import Sequence

from torchrepro.catalogue import Target
from torchrepro.core.evidence import Record
from torchrepro.core.header import Header
from torchrepro.core.model import Build, Result, Results, Status, Verdict


def affected_text(header: Header) -> str:
    return "unconfirmed" if header.unconfirmed else "; ".join(map(str, header.affected)) or "none"


def workaround_text(target: Target) -> str:
    """The advice, and how it has fared."""
    header = target.header
    if header is None or header.workaround is None:
        return "None is known."
    tried = [record for record in target.evidence.records if record.workaround]
    failed = sorted({record.release for record in tried if not record.is_clean})
    clean = {record.release for record in tried} - set(failed)
    if failed:
        exceptions = ", ".join(map(str, failed))
        return f"{header.workaround} (Clean on {len(clean)} release(s); fails on {exceptions}.)"
    return f"{header.workaround} ({f'Clean on {len(clean)} release(s)' if clean else 'Not run'}.)"


def evidence_results(targets: Sequence[Target]) -> Results:
    """One result for each repro and build on record, without attempts."""
    results = []
    for target in targets:
        groups: dict[tuple[str, str, str | None], list[Record]] = defaultdict(list)
        for record in sorted(target.evidence.plain(), key=lambda record: record.key):
            groups[record.torch, record.python, record.backend].append(record)
        results += [(records[0].key, _result(target, records)) for records in groups.values()]
    return Results(results=[result for _, result in sorted(results, key=lambda pair: pair[0][:2])])


def _result(target: Target, records: list[Record]) -> Result:
    assert target.header
    first = records[0]
    failures, attempts = sum(r.failures for r in records), sum(r.attempts for r in records)
    others = sum(record.other_failures for record in records)
    status: Status = (
        "reproduced"
        if failures
        else "other-failure"
        if others
        else "clean"
        if attempts
        else "skipped"
    )
    verdicts: dict[Status, Verdict] = {"reproduced": "known", "clean": "ok", "skipped": "skipped"}
    summary = f"{failures} of {attempts}" + f", and {others} failed in another way" * bool(others)
    return Result(
        repro=target.id,
        backend=first.backend,
        build=Build(python=first.python, torch=first.torch, platform=first.platform),
        status=status,
        verdict=verdicts.get(status, "unexpected"),
        summary=summary if attempts else "this torch lacks the API",
        title=target.header.title,
        area=target.header.area,
        reports=target.header.reports,
        rerun=f"torchrepro run {target.words[0]} --torch {first.release} --python {first.python}",
    )


def catalogue_page(targets: Sequence[Target]) -> str:
    headers = {target: target.header for target in targets if target.header}
    causes = {header.same_cause_as or target.id for target, header in headers.items()}
    lines = [
        "# The catalogue",
        "",
        f"{len(headers)} repros for {len(causes)} causes.",
        "A range with no upper end fails on the newest release on record that has the API;",
        "one with no lower end, on the oldest.",
        "`torchrepro list --markdown docs/catalogue.md` writes this page, and `torchrepro show ID`",
        "gives the counts for each build.",
    ]
    for area in sorted({header.area for header in headers.values()}):
        lines += [
            "",
            f"## {area}",
            "",
            "| Repro | What goes wrong | Affected | Workaround |",
            "| --- | --- | --- | --- |",
        ]
        lines += [_row(target, header) for target, header in headers.items() if header.area == area]
    return "\n".join(lines) + "\n"


def _row(target: Target, header: Header) -> str:
    what = f"[{header.title}]({header.reports[0]})." if header.reports else f"{header.title}."
    what += (
        " Needs a user's mistake." * header.user_error
        + " The trigger is ours." * header.own_trigger
    )
    what += f" Same cause as `{header.same_cause_as}`." if header.same_cause_as else ""
    cells = (
        f"[`{target.id}`](../repros/{target.id}.py)",
        what,
        f"`{affected_text(header)}`",
        workaround_text(target),
    )
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
