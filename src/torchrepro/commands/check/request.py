"""What `check` is asked."""

from torchrepro.commands import values
from torchrepro.commands.options import A_PYTHON, BUILD, ReadingCode, ReadingPins, Reporting
from torchrepro.commands.request import option


class CheckRequest(ReadingCode, ReadingPins, Reporting):
    """It answers from recorded evidence, and installs nothing. Exits 1 if a failure affects the
    build; with `--code`, only if your code can meet it or uses a name that the build lacks. With
    `--from`, only what the upgrade brings counts."""

    examples = ("2.4.0 --python 3.12", "uv.lock --code src", "2.16.0 --from 2.8.0 --code src")
    common = ("from_", "python", "code")
    build: str | None = option("BUILD", f"The build: {BUILD}.", "the active environment")
    from_: str | None = option(
        "--from BUILD", "The baseline: show only the failures and missing names that it is free of."
    )
    from_python: str | None = option(
        "--from-python PYTHON", "The baseline's Python.", "`--python`", values.PYTHON
    )
    python: str | None = option(
        "--python PYTHON",
        A_PYTHON,
        "`.python-version`, else the one with the most failures on record",
        values.PYTHON,
    )
    source: str | None = option(
        "--source SOURCE", "Look up `latest`, `nightly` or a range here.", "`pypi`"
    )
