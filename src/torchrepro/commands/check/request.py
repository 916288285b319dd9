"""What `check` is asked."""

from torchrepro.commands import values
from torchrepro.commands.options import A_PYTHON, BUILD, ReadingCode, ReadingPins, Reporting
from torchrepro.commands.request import option


class CheckRequest(ReadingCode, ReadingPins, Reporting):
    """It answers from recorded evidence, and installs nothing. Exits 1 if a failure affects the
    build; with `--code`, only if your code can meet it or uses a name that the build lacks."""

    examples = ("2.4.0 --python 3.12", "uv.lock --code src")
    common = ("python", "code")
    build: str | None = option("BUILD", f"The build: {BUILD}.", "the active environment")
    python: str | None = option(
        "--python PYTHON",
        A_PYTHON,
        "`.python-version`, else the one with the most failures on record",
        values.PYTHON,
    )
    source: str | None = option(
        "--source SOURCE", "Look up `latest`, `nightly` or a range here.", "`pypi`"
    )
