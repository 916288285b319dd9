"""conda's requirements, as conda's own MatchSpec reads each of these."""

import pytest

from torchrepro.builds.conda.specs import Spec


@pytest.mark.parametrize(
    ("text", "meaning", "exact"),
    [
        ("pytorch", "pytorch", None),
        ("PyTorch=2.4", "pytorch 2.4.*", None),
        ("pytorch=2.4.0", "pytorch 2.4.0.*", "2.4.0"),
        ("pytorch = 2.4.*", "pytorch 2.4.*", None),
        ("pytorch==2.4", "pytorch ==2.4", "2.4"),
        ("pytorch 2.4", "pytorch 2.4", "2.4"),
        ("pytorch=2.4.0=py3.11_cuda12.1_0", "pytorch 2.4.0 py3.11_cuda12.1_0", "2.4.0"),
        ("pytorch==2.4.0=cpu*", "pytorch ==2.4.0 cpu*", "2.4.0"),
        ("pytorch=*=*cpu*", "pytorch * *cpu*", None),
        ("pytorch >= 2.1, <=2.4  cpu*", "pytorch >=2.1,<=2.4 cpu*", None),
        ("pytorch=2.3.1|2.4.0", "pytorch =2.3.1|2.4.0", None),
        ("pytorch~=2.4.0", "pytorch ~=2.4.0", None),
        ("nvidia/label/x::cuda>=12", "nvidia/label/x::cuda >=12", None),
        ("pytorch[version='>=2,<3', build=cpu*]", "pytorch >=2,<3 cpu*", None),
        ("x264=1!164.3095=h1_2", "x264 1!164.3095 h1_2", None),
        ("_libgcc_mutex=0.1=main", "_libgcc_mutex 0.1 main", "0.1"),
    ],
)
def test_a_requirement_keeps_its_meaning(text, meaning, exact):
    spec = Spec.parse(text)
    assert (str(spec), spec.exact) == (meaning, exact)
    assert Spec.parse(meaning) == spec


@pytest.mark.parametrize(
    "text",
    ["--offline", "-e .", "pytorch torchvision", "https://example.org/a-1-0.conda", "a[x=1]"],
)
def test_what_is_no_requirement_is_refused(text):
    with pytest.raises(ValueError, match="is not a name"):
        Spec.parse(text)
