"""Where the printed output of two builds first differs."""

import itertools
import re
from collections.abc import Sequence

from pydantic import BaseModel

# Warnings are compared by themselves, and a progress bar shows only the time.
_NO_RESULT = re.compile(
    r"(?m)^\S.*:\d+: \w*Warning: .*\n(?:(?:.+\n){0,8}?  \S.*\n)?|^.*(?:\r|it/s]|s/it]).*\n?"
    r"|^\[?[WI]\d{4} \d\d:.*\n|^\[W\d* \S+\.cpp.*\n"
)
_LONGEST = 200


class Printed(BaseModel):
    line: int
    before: str | None
    after: str | None


def first_difference(before: Sequence[str], after: Sequence[str]) -> Printed | None:
    """Takes the output of each run. A line that varies between runs of one build is passed over."""
    runs = [_NO_RESULT.sub("", text).splitlines() for text in (*before, *after)]
    for number, lines in enumerate(itertools.zip_longest(*runs), 1):
        old, new = set(lines[: len(before)]), set(lines[len(before) :])
        if len(old) == len(new) == 1 and old != new:
            was, now = (one and one[:_LONGEST] for one in (*old, *new))
            return Printed(line=number, before=was, after=now)
    return None
