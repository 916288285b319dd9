"""The code cells of a notebook, with the line numbers that they have in its file."""

import ast
import json
import re
from collections.abc import Iterator

_RUNS_PYTHON = ("%%time", "%%capture", "%%prun")
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:(?:[\w, ]+= *)?(?:!(?!=)|%(?=[a-z%]))(?:.*\\\n)*.*|\S+\?+$)")


def cells_of(text: str) -> Iterator[ast.AST | SyntaxError]:
    """Raises ValueError if the text is no notebook."""
    try:
        cells = [c["source"] for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
        sources = ["".join(source) for source in cells]
    except (KeyError, TypeError):
        raise ValueError("it has no cells of format 4") from None
    position, line = 0, 1
    for source in sources:
        # Jupyter writes each line of a cell on a line of its own.
        first = json.dumps(source.partition("\n")[0], ensure_ascii=False)[:-1]
        if source and (found := text.find(first, text.find('"source"', position))) >= 0:
            line += text.count("\n", position, found)
            position = found
        if source.startswith("%%") and not source.startswith(_RUNS_PYTHON):
            continue
        try:
            yield ast.increment_lineno(_parse(source), line - 1)
        except SyntaxError as error:
            error.lineno = (error.lineno or 1) + line - 1
            yield error


def _parse(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.parse(_MAGIC.sub(lambda m: f"{m[1]}pass" + "\n" * m[0].count("\n"), source))
