"""The one walk of a dependency graph."""

from torchrepro.builds.pins.graph import reachable


def test_each_package_is_reached_once_despite_a_cycle():
    needs = {"a": ["b", "c"], "b": ["a", "c"], "c": [], "other": ["a"]}
    assert reachable(["a", "a"], needs.get) == ["a", "b", "c"]
