"""The exit statuses that `git bisect run` understands."""

from torchrepro.commands.answer import Results
from torchrepro.core.failures.signatures import lacks_api

GOOD, BAD, UNTESTABLE = 0, 1, 125
_STOP = 130  # above 127, git ends the search


def status_for_git(results: Results) -> int:
    """Only the failure that is looked for marks a commit bad, and only a clean run good."""
    if not results.complete:
        return _STOP
    failures = [attempt for result in results.results for attempt in result.distinct_failures]
    if any(attempt.matched and not lacks_api(attempt) for attempt in failures):
        return BAD
    tried = [result for result in results.results if result.skip_kind != "gpu"]
    is_clean = all(result.verdict in ("ok", "not-reproduced") for result in tried)
    return GOOD if tried and is_clean else UNTESTABLE
