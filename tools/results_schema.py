"""The JSON Schema of a results file, from the answers of all commands."""

import json
from typing import Any

from pydantic import Field, create_model

from torchrepro.commands import table
from torchrepro.commands.answer import Results
from torchrepro.commands.stored import REQUIRED_KEYS

SCHEMA = "docs/results.schema.json"


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    fields: dict[str, Any] = {
        name: (field.annotation | None, Field(None, description=field.description))
        for kind in map(table.answer_type, table.ANSWERING)
        for name, field in kind.model_fields.items()
        if name not in Results.model_fields
    }
    whole = create_model("Results", __base__=Results, **fields).model_json_schema()
    return json.dumps(dialect | whole | {"required": REQUIRED_KEYS}, indent=2) + "\n"
