"""Which values a reduced script may gain."""

import pytest

from torchrepro.core.reduction.privacy import Privacy


@pytest.mark.parametrize(
    ("value", "allowed"),
    [
        ("'debug/model.pt'", True),
        ("['fast', 3]", True),
        ("torch.ones(5, 7, dtype=torch.float16)", True),
        ("'swordfish'", False),
        ("b'model!'", False),
        ("4711", False),
        ("torch.ones(48)", False),
        ("0.001", False),
        ("123456789012", False),
    ],
)
def test_which_values_may_be_written(value, allowed):
    written = ["join('debug', 'model.pt'); environ['SHAPE']", "--mode=fast"]
    variables = {"PIN": "4711", "SHAPE": "48,2", "LR": "1e-3", "PATH": "/a/5/b"}
    assert Privacy(written, variables).allows(value) is allowed
