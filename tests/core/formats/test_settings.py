"""Waivers in a user's pyproject.toml."""

import datetime

import pytest

from torchrepro.commands.settings import parse_settings
from torchrepro.core.errors import InputError


def test_a_waiver_as_typed():
    text = '[[tool.torchrepro.waivers]]\nRepro = "A"\nreason = "r"\ntorch = "2.13"\n'
    text += 'expires = "2027-06-30"'
    (waiver,) = parse_settings(text, "pyproject.toml").waivers
    assert waiver.applies_to("a", "gloo", "2.13.1+cpu")
    assert not waiver.applies_to("a", "gloo", "2.14.0")
    assert not waiver.has_expired(datetime.date(2027, 6, 30))
    assert waiver.has_expired(datetime.date(2027, 7, 1))
    with pytest.raises(InputError, match="reason is missing"):
        parse_settings(text.replace('reason = "r"', ""), "pyproject.toml")
