"""A model's JSON in pieces, since that of a large suite comes to hundreds of megabytes."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)
_Rest = tuple[int, str, list[BaseModel]]  # a list's depth, its name, and all its items
_LONG_LISTS = ("results", "findings")


def in_pieces(model: Model, dump: Callable[[Model], str]) -> Iterator[str]:
    """The text of `dump`, which must indent by one. Long lists are written item by item."""
    long_lists: list[_Rest] = []
    text = dump(_shortened(model, 1, long_lists))
    for depth, name, (first, *others) in long_lists:
        opening = f'\n{" " * depth}"{name}": [{_item(first, depth)}'
        end = text.index(opening) + len(opening)
        yield text[:end]
        text = text[end:]
        yield from (f",{_item(one, depth)}" for one in others)
    yield text


def _shortened(model: Model, depth: int, long_lists: list[_Rest]) -> Model:
    """A copy with only the first item of each long list, which marks the place of the others."""
    changes: dict[str, object] = {}
    for name, value in model:
        if isinstance(value, BaseModel):
            changes[name] = _shortened(value, depth + 1, long_lists)
        elif name in _LONG_LISTS and value:
            long_lists.append((depth, name, value))
            changes[name] = value[:1]
    return model.model_copy(update=changes)


def _item(model: BaseModel, depth: int) -> str:
    return f"\n{model.model_dump_json(indent=1)}".replace("\n", "\n" + " " * (depth + 1))
