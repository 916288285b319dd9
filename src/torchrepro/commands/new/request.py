"""What `new` is asked."""

from pathlib import Path

from torchrepro.commands.options import Confining
from torchrepro.commands.request import REQUIRED, option


class NewRequest(Confining):
    """With `--from`, it runs the script and describes its failure in the repro's header."""

    examples = ("my_crash --from crash.py --torch 2.4.0",)
    common = ("script", "torch", "python")
    without = (*Confining.without, "jobs", "fresh")
    usual_rate = 0.2
    name: str = option("NAME", "Its id, of lower-case letters, digits and `_`.", default=REQUIRED)
    script: Path | None = option(
        "--from SCRIPT", "Wrap this failing script, or `triage`'s folder.", "a blank repro"
    )
    folder: Path = option("--folder FOLDER", "Write it here.", default=Path("repros"))
    torch: str | None = option(
        "--torch BUILD", "The build on which it fails.", "the one that the script pins"
    )

    @property
    def path(self) -> Path:
        return self.folder / f"{self.name.removesuffix('.py')}.py"

    def check(self) -> None:
        super().check()
        if self.script is None:
            names = {one.name for one in self.options() if not one.is_report}
            idle = names - {"name", "folder", "timeout"}  # the last goes into the header
            self.refuse(idle, "without --from, since nothing is run")

    def own_outputs(self) -> list[tuple[str, Path]]:
        return [("the new repro", self.path)]
