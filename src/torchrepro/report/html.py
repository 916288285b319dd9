"""One self-contained page. What opens from it is kept as JSON, and parsed on demand."""

from torchrepro.core.results.model import Results
from torchrepro.report.pages import cases, evidence
from torchrepro.report.pages.document import document
from torchrepro.report.wording import headline

_TONES = ("good", "bad", "unsure")  # by exit status


def render(results: Results) -> str:
    if results.repros is not None:
        return document("evidence", results=results, **evidence.describe(results))
    only_counts = _only_counts(results)
    return document(
        "answer",
        results=results,
        headline="What is on record" if only_counts else headline(results),
        tone="plain" if only_counts else _tone(results),
        **cases.describe(results),
    )


def _tone(results: Results) -> str:
    """Green is for good news, and exit status 0 may only mean that a search found the failure."""
    status = results.exit_status
    if status or results.made_by in ("run", "gate", "check", "sweep"):
        return _TONES[status]
    if results.bisect:
        return "good" if results.bisect.finds == "fix" else "bad"
    return "plain"


def _only_counts(results: Results) -> bool:
    """Results that name no command are evidence if they have counts but no attempts."""
    if results.command or results.made_by != "run":
        return results.made_by == "list"
    counted = any(result.status in ("reproduced", "clean") for result in results.results)
    is_whole = results.complete and not results.errors
    return is_whole and counted and not any(result.attempts for result in results.results)
