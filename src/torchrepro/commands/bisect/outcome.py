"""What a search found, as it goes into the results."""

import os
from collections.abc import Sequence

from torchrepro.builds.history import History
from torchrepro.builds.index import commits
from torchrepro.commands.bisect.answer import Bisect, BisectStep
from torchrepro.commands.bisect.journal import Journal
from torchrepro.core.decisions.search import Boundary
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.core.text import percent, storable
from torchrepro.core.versions import parse_version
from torchrepro.engine.cases import Case


def describe_search(case: Case, history: History, journal: Journal) -> Bisect:
    """List the builds that were tried, whether or not they led to an answer."""
    target, order = case.target, list(journal.trials)
    secrets = secrets_in(os.environ, case.words)
    steps = [
        BisectStep(
            torch=version,
            order=order.index(version) + 1,
            failures=trial.result.matches,
            attempts=len(trial.result.attempts),
            untested=trial.untested,
            git_version=trial.result.build.git_version,
        )
        for version in history.versions[:: -1 if history.finds_fix else 1]
        if (trial := journal.trials.get(version))
    ]
    return Bisect(
        good=None,
        bad=None,
        installed=sum(trial.result.build.platform is not None for trial in journal.trials.values()),
        finds="fix" if history.finds_fix else "regression",
        target=storable(redact(target.command, secrets)) if target.command else case.name,
        python=history.python,
        signature=journal.failure.signature if journal.failure else "",
        happens=journal.failure.title if journal.failure else "",
        steps=steps,
        script=target.source if target.path else None,
    )


def add_answer(
    bisect: Bisect, answer: Boundary, versions: Sequence[str], *, wanted: float, finished: bool
) -> None:
    """Fill in the boundary that the search found.

    The answer's positions count in `versions`, and `wanted` is the confidence that was asked for.
    """
    bisect.good, bisect.bad = versions[answer.clean], versions[answer.failing]
    bisect.untested = [versions[index] for index in answer.untested]
    bisect.confidence = answer.confidence
    bisect.conclusive = finished and not answer.untested and answer.confidence >= wanted
    if answer.confidence < wanted:
        bisect.notes.append(f"The confidence is below the {percent(wanted)} asked for.")
    revisions = {step.torch: step.git_version for step in bisect.steps}
    direction = -1 if bisect.finds == "fix" else 1
    older, newer = [revisions[bisect.good], revisions[bisect.bad]][::direction]
    bad = parse_version(bisect.bad)
    between = commits.compare(older, newer, nightly=bool(bad and bad.is_devrelease))
    bisect.good_revision, bisect.bad_revision = [between.older, between.newer][::direction]
    bisect.compare_url = between.url
    bisect.notes += filter(None, [between.note])
