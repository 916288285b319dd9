"""Holds a repro's triggers against the sites of a project."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torchrepro.core.formats.triggers import (
    BACKEND,
    PARAMETER,
    PROCESS,
    START,
    Choice,
    Condition,
    Trigger,
    parse_trigger,
)
from torchrepro.core.usage.index import Found, Index
from torchrepro.core.usage.settings import backend_of, process_starts, start_method_of
from torchrepro.core.usage.values import ABSENT, Value

_ANY_USE = ("torch | import torch",)


class Meeting(NamedTuple):
    """A site of the first trigger, and the nearest site of each further one."""

    found: Found
    beside: list[Found]


class Matcher:
    def __init__(self, index: Index, python: str | None) -> None:
        """The Python decides how processes start by default. Without one, it may be any."""
        self._index, self._python = index, python

    def meetings(self, texts: Sequence[str]) -> list[Meeting]:
        """In the order of the code. A repro that names no trigger can meet any use of torch."""
        first, *others = map(parse_trigger, texts or _ANY_USE)
        meetings = [Meeting(found, []) for found in self._fulfilling(first)]
        for trigger in others:
            candidates = self._fulfilling(trigger) if meetings else []
            kept = []
            for meeting in meetings:
                nearest = self._nearest(meeting.found, candidates, trigger)
                if (nearest is None) == trigger.is_negated:
                    meeting.beside.extend([nearest] if nearest else [])
                    kept.append(meeting)
            meetings = kept
        return meetings

    def _nearest(self, found: Found, candidates: list[Found], trigger: Trigger) -> Found | None:
        # Another program's workaround is no help, while what is needed may be loaded by any means.
        scope = trigger.scope or ("in program" if trigger.is_negated else None)
        near = (other for other in candidates if self._is_within(scope, found, other))
        return min(
            near,
            key=lambda other: (other.file != found.file, abs(other.site.line - found.site.line)),
            default=None,
        )

    def _is_within(self, scope: str | None, found: Found, other: Found) -> bool:
        here, there = found.site.around, other.site.around
        match scope:
            case "in program":
                return other.file in self._index.programs.around(found.file)
            case "in file":
                return other.file == found.file
            case "in class":
                return here.owner is there.owner
            case "in function":
                return here.function is there.function
            case "earlier":
                is_repeated = here.loop is not None and here.loop is there.loop
                is_before = other.site.line < found.site.line or is_repeated
                return here.function is there.function and is_before
        return True

    def _fulfilling(self, trigger: Trigger) -> list[Found]:
        """What may fulfil a trigger counts, but a workaround counts only if it is certain."""
        is_sure = trigger.is_negated
        found = {
            found
            for choice in trigger.choices
            for found in self._named(choice)
            if not (is_sure and found.site.around.is_switched)
            and all(self._holds(one, found, is_sure) for one in choice.conditions)
        }
        return sorted(found, key=lambda one: (one.file, one.site.line))

    def _named(self, choice: Choice) -> Iterable[Found]:
        if choice.name == PROCESS:
            return process_starts(self._index)
        kinds = ("call", "reference") if choice.kind == "use" else (choice.kind,)
        return (found for found in self._index.named(choice.name) if found.site.kind in kinds)

    def _holds(self, condition: Condition, found: Found, is_sure: bool) -> bool:
        if condition.key == START:
            value = start_method_of(found, self._index, self._python)
        elif condition.key == BACKEND:
            value = backend_of(found, self._index)
        else:
            value = found.site.argument(condition.key)
        if condition.test == "from":
            return self._comes_from(value, condition, found)
        if condition.test == "runs":
            return self._may_run(value, condition, found)
        if condition.test == "apart":
            own = _parameters(value, found)
            shared = _parameters(found.site.argument(*condition.values), found)
            return value is not ABSENT and not (own and own <= shared)
        answers = (self._passes(one, condition) for one in value.alternatives())
        return all(answers) if is_sure else any(answers)

    def _passes(self, value: Value, condition: Condition) -> bool:
        if condition.test in ("on", "off"):
            return value.is_off == (condition.test == "off")
        return self._is_one_of(value, condition.values) == (condition.test == "=")

    def _comes_from(self, value: Value, condition: Condition, found: Found) -> bool:
        sources = value.sources(lambda one: not self._is_one_of(one, condition.without))
        return any(
            self._is_one_of(one, condition.values)
            and (PARAMETER not in one.names or one.parameter_of is found.site.around.function)
            for one in sources
        )

    def _may_run(self, value: Value, condition: Condition, found: Found) -> bool:
        """A function of the project is looked into. Anything else, such as a module, may."""
        # In `self.f = torch.compile(self.f)`, the call's own result is one of the alternatives.
        given = [one for one in value.alternatives() if one.entries is not found.site.arguments]
        functions = [self._functions_in(one) for one in given if not one.is_off]
        if not (functions and all(functions)):
            return True
        waiting = [function for some in functions for function in some]
        seen = set(waiting)
        while waiting:
            for step in waiting.pop().body or ():
                if self._is_one_of(step, condition.values):
                    return True
                callee = (step.entries or {}).get("self", ABSENT)
                called = {*self._called_by(step), *(f for f in callee.alternatives() if f.body)}
                waiting += called - seen
                seen |= called
        return False

    def _functions_in(self, value: Value) -> list[Value]:
        if value.kind == "function":
            return [value]
        return self._called_by(value) if value.kind == "reference" else []

    def _called_by(self, value: Value) -> list[Value]:
        return [one for name in value.names for one in self._index.functions_called(name)]

    def _is_one_of(self, value: Value, words: Sequence[str]) -> bool:
        return any(self._is(value, word) for word in words)

    def _is(self, value: Value, word: str) -> bool:
        if value.kind == "constant":
            return str(value.constant).lower() == word.lower()
        # A name also answers to its last word, as Backend.NCCL does to nccl.
        ending = f".{word.lower()}"
        return any(
            name.lower().endswith(ending) or self._index.answers_to(name, word)
            for name in value.names
        )


def _parameters(value: Value, found: Found) -> set[Value]:
    return {one for one in value.sources() if one.parameter_of is found.site.around.function}
