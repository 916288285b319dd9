"""`list` and `show`."""

import ast
import json
from argparse import Namespace
from typing import Any

from torchrepro import overview
from torchrepro.catalogue import Target, find_targets, in_areas, one_target
from torchrepro.cli.output import emit, screen_for
from torchrepro.core.errors import InputError
from torchrepro.files import read_source
from torchrepro.report.screen import Cell


def _facts(target: Target) -> dict[str, Any]:
    assert target.header
    return {"id": target.id, "path": str(target.path), **target.header.model_dump(mode="json")}


def _write_json(arguments: Namespace, repros: list[dict[str, Any]]) -> None:
    emit(
        arguments.json, json.dumps({"format": 1, "results": [], "repros": repros}, indent=1) + "\n"
    )


def list_repros(arguments: Namespace) -> int:
    targets = [t for t in in_areas(find_targets(arguments.targets), arguments.area) if t.header]
    if arguments.json:
        _write_json(arguments, [_facts(target) for target in targets])
    if arguments.markdown:
        emit(arguments.markdown, overview.catalogue_page(targets))
    if arguments.html:
        from torchrepro.report import html

        emit(arguments.html, html.render(overview.evidence_results(targets)))
    rows: list[list[Cell]] = [
        [(word, "bold") for word in ("repro", "area", "affected", "what goes wrong")]
    ]
    for target in targets:
        if header := target.header:
            rows.append(
                [
                    target.id,
                    header.area,
                    overview.affected_text(header),
                    header.title + " *" * header.user_error,
                ]
            )
    screen = screen_for(arguments)
    screen.table(rows)
    screen.line(
        f"\n{len(targets)} repro(s). *: needs a user's mistake. `torchrepro show ID` says more."
    )
    return 0


def show(arguments: Namespace) -> int:
    target = one_target(arguments.id)
    header = target.header
    if header is None or target.path is None:
        raise InputError(
            f"{arguments.id} has no [tool.torchrepro] header; `torchrepro new` adds one"
        )
    try:
        mechanism = ast.get_docstring(ast.parse(read_source(target.path))) or ""
    except SyntaxError as error:
        raise InputError(f"{target.path}, line {error.lineno}: {error.msg}") from None
    if arguments.json:
        records = [record.model_dump() for record in target.evidence.records]
        _write_json(arguments, [_facts(target) | {"mechanism": mechanism, "evidence": records}])
    screen = screen_for(arguments)
    screen.line(f"{target.id}: {header.title}", "bold")
    screen.line(f"\n{mechanism}\n")
    signatures = (s.model_dump(exclude_defaults=True).items() for s in header.signatures)
    facts = {
        "area": [header.area + ", and needs a user's mistake" * header.user_error],
        "affected": [overview.affected_text(header)],
        "report": header.reports,
        "fix": header.fixes,
        "backend": [b + " (unconfirmed)" * header.is_unconfirmed(b) for b in header.backends],
        "signature": [
            ", ".join(f"{key} {value}" for key, value in fields) for fields in signatures
        ],
        "parameter": [f"{name}, {p.min} to {p.max}" for name, p in header.parameters.items()],
        "workaround": [overview.workaround_text(target)],
        "script": [str(target.path)],
    }
    screen.table([[(label, "bold"), text] for label, texts in facts.items() for text in texts])
    if measured := overview.evidence_results([target]).results:
        screen.line("\nOn record:", "bold")
        screen.table(
            [
                [r.build.torch or "", f"py{r.build.python}", r.backend or "", r.summary]
                for r in measured
            ]
        )
    return 0
