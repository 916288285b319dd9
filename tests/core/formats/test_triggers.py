"""How triggers are written."""

import pytest
from stories import header

from torchrepro.core.errors import InputError
from torchrepro.core.formats.triggers import in_words, parse_trigger


def test_triggers_in_words():
    triggers = [
        "torch.load(mmap/4, not weights_only) | import decord",
        "<process>(<start>!=fork, * from torch.Generator without .get_state) in file",
        "not os.replace()",
    ]
    assert in_words(triggers) == (
        "To meet it, a program must use torch.load with mmap and no weights_only or an import of"
        " decord, and also a call that starts a process with the start method other than fork and"
        " any argument from torch.Generator (not through the method get_state) in the same file,"
        " and not os.replace."
    )


@pytest.mark.parametrize(
    "text", ["torch.load(mmap=)", " torch.load( mmap ) ", "\ntorch.load(mmap,)\n"]
)
def test_the_ways_to_write_one_trigger(text):
    assert parse_trigger(text) == parse_trigger("torch.load(mmap)")


@pytest.mark.parametrize(
    "text",
    ["", "a |", "a(b", "a(b c)", "a(b=c d)", "<thread>()", "a in town", "not a", "a in file"],
)
def test_what_is_no_first_trigger_is_refused(text):
    with pytest.raises(InputError, match="trigger"):
        header("unconfirmed = true", f'triggers = "{text}"')
