"""What `rank` is asked."""

from torchrepro.commands import values
from torchrepro.commands.options import A_PYTHON, ReadingCode, Reporting
from torchrepro.commands.request import REQUIRED, option


class RankRequest(ReadingCode, Reporting):
    """The best comes first. It answers from recorded evidence, and installs nothing."""

    examples = ("'>=2.4,<2.17' --code src",)
    common = ("python", "code")
    specifier: str = option(
        "SPECIFIER", "The range, such as `'>=2.4,<2.17'`.", "", values.WORDS, default=REQUIRED
    )
    python: str | None = option(
        "--python PYTHON",
        A_PYTHON,
        "`.python-version`, else the one that most of them have",
        values.PYTHON,
    )
