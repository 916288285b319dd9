"""Chooses the calls to keep: the first of each variant, and any whose values are of a new sort."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Iterable

from . import run
from .arguments import Arguments
from .state import state_of_torch
from .tally import Place, short_hash
from .tensors import Store, describe

MOST_VARIANTS = 32  # of one function at one line, with the same dtypes
_MOST_SAMPLES = MOST_VARIANTS + 16
_TOO_MANY = f"only its first {MOST_VARIANTS} shapes and arguments at a line are kept"

Writer = Callable[[Arguments], Iterable[str]]  # gives the statements that set `result`


class Group:
    """The calls of one place with the same dtypes. Processes share it as a folder of samples."""

    def __init__(self, place: Place, dtypes: object) -> None:
        self.id = f"{place.id}/{short_hash(dtypes)}"
        self.variants: dict[object, str] = {}
        self.sorts: set[str] = set()
        self.differentiated: set[str] = set()
        self.calls = 0
        self.is_full = False
        self.only_views = False  # so that the values do not matter


class Samples:
    def __init__(self) -> None:
        self._folder = run.SETTINGS["calls"]
        self.store = Store(run.SETTINGS["tensors"], run.SETTINGS["limit"])
        self._groups: dict[object, Group] = {}

    def group(self, place: Place, dtypes: object) -> Group:
        if (place, dtypes) not in self._groups:
            self._groups[place, dtypes] = Group(place, dtypes)
        return self._groups[place, dtypes]

    def choose(
        self, place: Place, group: Group, key: object, sorts: set[str]
    ) -> tuple[str, str | None]:
        """Count the call. Give its variant, and the name of the sample to take, if any."""
        group.calls += 1
        variant, name = group.variants.get(key), None
        is_novel = not sorts <= group.sorts and group.calls > 1
        if is_novel or (variant is None and not group.is_full):
            group.sorts |= sorts
            variant, name = self._admit(group, key, sorts if is_novel else None)
        if variant is None:
            variant = f"{group.id}/more"
            place.unfit[variant] = _TOO_MANY
        place.distinct[variant] = place.distinct.get(variant, 0) + 1
        return variant, name

    def _admit(
        self, group: Group, key: object, novelty: set[str] | None
    ) -> tuple[str | None, str | None]:
        os.makedirs(f"{self._folder}/{group.id}", exist_ok=True)
        kept = os.listdir(f"{self._folder}/{group.id}")
        first = short_hash(key)
        file = f"{first}-{short_hash(sorted(novelty))}" if novelty else first
        is_known = key in group.variants or any(name.startswith(first) for name in kept)
        variants = {*(name.partition("-")[0] for name in kept), *map(short_hash, group.variants)}
        has_room = len(kept) < _MOST_SAMPLES if novelty else len(variants) < MOST_VARIANTS
        if not (is_known or has_room):
            group.is_full = True
            return None, None
        group.variants[key] = f"{group.id}/{first}"
        return group.variants[key], f"{group.id}/{file}" if has_room and file not in kept else None

    def take(self, write: Writer, *, reads_first: bool = True) -> dict[str, Any]:
        """Store a call's inputs, before it can change them. Raises Unfit."""
        arguments = Arguments()
        statements = list(write(arguments))
        tensors = arguments.tensors
        described = [
            describe(tensor, self.store, with_values=reads_first or number > 0)
            for number, tensor in enumerate(tensors)
        ]
        return {
            "statements": statements,
            "tensors": described,
            "checkpoint": arguments.checkpoint,
            "state": state_of_torch(),
        }

    def keep(self, name: str, sample: dict[str, Any]) -> None:
        draft = f"{self._folder}/{os.getpid()}.{id(sample)}"
        with open(draft, "w", encoding="utf-8") as file:
            file.write(json.dumps(sample))
        os.replace(draft, f"{self._folder}/{name}")
