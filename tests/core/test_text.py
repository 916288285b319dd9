"""Foreign text is made harmless."""

from hypothesis import given
from hypothesis import strategies as st

from torchrepro.core.text import printable


@given(st.text())
def test_printable_text_has_no_control_characters(text):
    assert not any(ord(c) < 32 and c not in "\n\t" for c in printable(text))
