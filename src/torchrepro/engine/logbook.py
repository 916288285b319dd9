"""Makes attempts fit for a report: secrets out, one log for each kind of ending."""

import functools
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchrepro.builds.cache.store import Cache
from torchrepro.core.errors import InputError
from torchrepro.core.privacy.secrets import hide, hide_in_name, redact, secret_variables, secrets_in
from torchrepro.core.results.model import Attempt, Build
from torchrepro.core.text import storable
from torchrepro.files import write_text

_OUTPUT_IN_RESULTS = 4000
# These follow a C++ exception's message, and are long enough to push it out of the results.
_BACKTRACE_LINE = re.compile(r"(?m)^frame #\d+: .*\n")


class Logbook:
    def __init__(self, cache: Cache, name: str) -> None:
        self.secrets = secrets_in(os.environ)
        self._variables = secret_variables(os.environ)
        self._cache = cache
        self._name = name
        self._numbers = itertools.count(1)

    @functools.cached_property
    def folder(self) -> Path:
        return self._cache.new_log_folder(self._name)

    def learn_secrets(
        self, words: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> None:
        """From now on, hide the credentials that these command words and variables hold."""
        self._variables = self._variables | secret_variables(variables or {})
        known = {*self.secrets, *secrets_in(variables or {}, words)}
        self.secrets = sorted(known, key=len, reverse=True)

    def redact(self, text: str) -> str:
        return storable(redact(text, self.secrets))

    def redact_name(self, name: str) -> str:
        """A test's id stays as it is, so that waivers find it, unless it holds a credential."""
        return storable(hide_in_name(name, self._variables, self.secrets))

    def file(self, attempt: Attempt, case: str, build: Build, logged: set[object]) -> Attempt:
        """Hide the attempt's secrets and write its log.

        `logged` holds the kinds of ending that its case has had. A repeat keeps only its facts.
        """
        kind = (attempt.way, attempt.matched)
        attempt.title, attempt.signature = (
            self.redact(attempt.title),
            self.redact(attempt.signature),
        )
        attempt.command = attempt.command and self.redact(attempt.command)
        if kind in logged:
            attempt.stacks, attempt.consequences, attempt.notes = [], [], []
            attempt.output = attempt.message = ""
            return attempt
        logged.add(kind)
        output = self.redact(attempt.output)
        attempt.output = _BACKTRACE_LINE.sub("", output)[-_OUTPUT_IN_RESULTS:]
        attempt.message = self.redact(attempt.message)
        attempt.consequences = [self.redact(text) for text in attempt.consequences]
        attempt.notes = [self.redact(text) for text in attempt.notes]
        for frame in (frame for stack in attempt.stacks for frame in stack.python):
            frame.source = hide(frame.source, self.secrets)
        label = f"{self.redact_name(case)[:80]}-{build.torch or 'python'}"
        name = re.sub(r"[^\w.+-]+", "-", label, flags=re.ASCII)
        path = self.folder / f"{next(self._numbers)}-{name}.log"
        try:
            write_text(path, output)
            attempt.log = storable(str(path))
        except InputError as error:
            attempt.notes.append(str(error))
        return attempt
