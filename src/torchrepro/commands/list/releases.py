"""A torch release, as the evidence page needs to know it."""

from pydantic import Field

from torchrepro.commands.answer import Part
from torchrepro.core.versions import VersionText


class Release(Part):
    torch: VersionText
    pythons: list[str] = Field(description="Those that it has wheels for")
    assumed: str = Field(description="The one that `check` takes if none is named")
    likely: list[str] = Field([], description="The order in which `check --from` tries them")
