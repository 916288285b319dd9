import pytest
from samples import HOSTILE, every_kind

from torchrepro.commands.streaming import in_pieces


@pytest.mark.parametrize("answer", every_kind(HOSTILE).values(), ids=every_kind(""))
def test_the_pieces_are_the_whole(answer):
    assert "".join(in_pieces(answer, type(answer).to_json)) == answer.to_json()
