"""What leaves a command passes through here, and loses its credentials on the way."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from torchrepro.core.privacy.secrets import hide, hide_in_name, redact, secret_variables, secrets_in
from torchrepro.core.progress import Progress


class Curtain:
    """Hides the secrets among these variables and command words, and all that looks like one."""

    def __init__(self, environment: Mapping[str, str], words: Sequence[str] = ()) -> None:
        self._variables = secret_variables(environment)
        self._secrets = secrets_in(self._variables, words)
        self._hidden: dict[str, str] = {}  # most texts come many times
        self._done: dict[int, BaseModel] = {}  # by identity; so do a build and a clean attempt

    def message(self, text: str) -> str:
        return redact(text, self._secrets)

    def cover(self, model: BaseModel) -> None:
        """Change every text in a model, so that a field which is added later needs no care."""
        fields = vars(model)
        for name in _open_fields(type(model)):
            if value := fields.get(name):
                are_tests = name == "after" and isinstance(value, list)
                fields[name] = self._names(value) if are_tests else self._covered(value)

    def _names(self, tests: list[str]) -> list[str]:
        return [hide_in_name(test, self._variables, self._secrets) for test in tests]

    def _covered(self, value: Any) -> Any:
        if isinstance(value, str):
            if value not in self._hidden:
                self._hidden[value] = hide(value, self._secrets)
            return self._hidden[value]
        if type(value) in (list, tuple):
            return type(value)(map(self._covered, value))
        if isinstance(value, dict):
            return {self._covered(key): self._covered(item) for key, item in value.items()}
        if isinstance(value, BaseModel) and id(value) not in self._done:
            self._done[id(value)] = value
            self.cover(value)
        return value


@functools.cache
def _open_fields(kind: type[BaseModel]) -> list[str]:
    return [name for name, field in kind.model_fields.items() if _is_open(field.annotation)]


def _is_open(annotation: object) -> bool:
    """Whether it can hold any text. A password that is "skipped" must not change a verdict."""
    if get_origin(annotation) is Literal or annotation in (bool, int, float, type(None)):
        return False
    return any(map(_is_open, get_args(annotation))) or not get_args(annotation)


class CoveredProgress(Progress):
    """Passes progress on without its credentials."""

    def __init__(self, progress: Progress, curtain: Curtain) -> None:
        self._progress, self._curtain = progress, curtain

    def say(self, text: str) -> None:
        self._progress.say(self._curtain.message(text))

    def status(self, text: str) -> None:
        self._progress.status(self._curtain.message(text))
