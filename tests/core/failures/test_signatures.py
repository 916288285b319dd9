"""What a failure is called, and which headers describe it."""

from stories import abort, crash

from torchrepro.core.failures.signatures import matches, title_of
from torchrepro.core.formats.header import Signature


def test_frames_count_against_a_match_only_where_a_stack_was_had():
    accepted = Signature(outcome="crash", signal="segv", native="Store::get")
    assert matches(accepted, crash("c10d::Store::get()"))
    assert not matches(accepted, crash("at::native::add()"))
    assert matches(accepted, crash())


def test_the_title_skips_frames_of_helper_libraries():
    frames = ("fmt::v12::detail::write@libtorch_cpu.so", "THManagedMapAllocator::close@libshm.so")
    assert title_of(abort(*frames, phase="run")).endswith(": THManagedMapAllocator::close")
