"""What `new` answers, and how that is shown."""

from pydantic import Field

from torchrepro.commands.answer import Informing, Part
from torchrepro.core.privacy import shell
from torchrepro.report.view import (
    Text,
    View,
)


class Created(Part):
    path: str
    expects: str | None = Field(None, description="The failure that its header describes")
    build_flags: list[str] = Field([], description="The flags that chose the build")


class NewAnswer(Informing):
    created: Created

    def own_view(self) -> View:
        created = self.created
        ending = f", which expects: {created.expects}" if created.expects else "."
        words = ["torchrepro", "run", created.path, *created.build_flags, "--json", "results.json"]
        following = f"Next: {shell.join(words, {})} && torchrepro record results.json"
        return View(f"Wrote {created.path}{ending}", [Text(following)], (), "plain")
