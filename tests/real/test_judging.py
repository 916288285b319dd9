"""What counts as rounding, on the oldest and the newest torch."""

from pathlib import Path

import pytest

from torchrepro.process.stacks import INSIDE


@pytest.mark.parametrize(("torch", "python"), [("2.0.1", "3.10"), ("2.16.0", "3.12")])
def test_rounding_passes_and_a_change_does_not(project, torch, python):
    script = str(Path(__file__).with_name("verdicts.py"))
    process = project.start("run", script, "--torch", torch, "--python", python, "--", str(INSIDE))
    answer, shown = process.communicate()
    assert process.returncode == 0, shown + answer
