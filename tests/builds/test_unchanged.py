"""A gate compares what two revisions of a pin file resolve to."""

import pytest
from projects import BACKEND


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pins.txt", "torch>=2\ntorchaudio=={}"),
        ("pins.txt", "-r other.txt"),
        ("pins.txt", "-e .[fast]"),
        ("pyproject.toml", None),
    ],
    ids=["sibling", "include", "local project", "project"],
)
def test_unchanged_compares_what_the_files_resolve_to(cli, cpu, name, text):
    def pin(version):
        project = f'[project]\nname="a"\nversion="1"\ndependencies=["torchaudio=={version}"]\n'
        cli.write("pyproject.toml", project + "optional-dependencies.fast = []\n" + BACKEND)
        cli.write("other.txt", f"torchaudio=={version}")
        cli.write("pins.txt", (text or "").format(version))

    cli.write("src/a/__init__.py", "")
    pin("2.3.1"), cli.commit(), pin("2.8.0")
    sides = ("--from-ref=HEAD", "--to", name)
    gate = cli("gate", cli.script(), *sides, "--budget=0.001").data["gate"]  # so nothing runs
    assert (gate["baseline"]["torch"], gate["candidate"]["torch"]) == ("2.3.1", "2.8.0")
