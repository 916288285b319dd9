"""The results file: written, read back, and described by a JSON Schema."""

import json
from pathlib import Path

from pydantic_core import from_json

from torchrepro._files import read_text
from torchrepro.core.errors import InputError
from torchrepro.core.model import FORMAT, Results
from torchrepro.core.validation import validate

MAX_BYTES = 1_000_000_000
# The model has defaults for these, but without them any JSON object would pass for results.
_REQUIRED = ["format", "results"]


def render(results: Results) -> str:
    """Write the JSON. The parts that belong to other commands are left out."""
    absent = {name for name, value in results if value is None}
    if results.cache:  # scripts have always found its keys at the top
        data = results.model_dump(mode="json", exclude={*absent, "cache"})
        text = json.dumps(data | results.cache.model_dump(), indent=1)
    else:
        text = results.model_dump_json(indent=1, exclude=absent)
    return text.replace("##", "#\\u0023") + "\n"  # a CI runner would obey a printed ##[error]


def read_results(path: Path) -> Results:
    return parse_results(read_text(path, MAX_BYTES), str(path))


def parse_results(text: str, path: str) -> Results:
    data = _parse(text, path)
    if isinstance(data, dict) and "builds" in data:
        data = {"results": [], "cache": data} | data
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this torchrepro reads format {FORMAT};"
            " upgrade torchrepro"
        )
    if not isinstance(data, dict) or any(key not in data for key in _REQUIRED):
        raise InputError(f"{path} is not a results file; `torchrepro run --json FILE` writes one")
    return validate(Results, data, f"{path} is not a valid results file")


def _parse(text: str, path: str) -> object:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("EOF"):
            raise InputError(f"{path} is truncated or empty; copy or write it again") from None
        raise InputError(f"{path} is not a results file: it is not JSON ({error})") from None


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Results.model_json_schema() | {"required": _REQUIRED}, indent=2)
