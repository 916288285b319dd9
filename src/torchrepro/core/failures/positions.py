"""Names for parametrised tests whose ids differ from one run to the next."""

from dataclasses import dataclass, field

_BY_POSITION = "[position "  # the plugin writes these names too


def function_of(name: str) -> str:
    """A node id without its parameters."""
    path, mark, rest = name.partition("::")
    return path + mark + rest.partition("[")[0]


@dataclass
class Ids:
    """What all the pytest processes of one suite on one build call its tests."""

    first: dict[str, list[str]] = field(default_factory=dict)  # by function, as first collected
    unsteady: set[str] = field(default_factory=set)  # functions that had other ids later
    by_position: set[str] = field(default_factory=set)

    def expect(self, names: list[str]) -> None:
        """Take the names from an earlier gate, of which some may be positions."""
        self.go_by_position({function_of(name) for name in names if _BY_POSITION in name})

    def go_by_position(self, functions: set[str]) -> dict[str, str]:
        """Return the new name of each test of these functions."""
        self.unsteady |= functions
        self.by_position |= functions
        return {
            name: f"{function}{_BY_POSITION}{number}]"
            for function in functions
            for number, name in enumerate(self.first.get(function, ()), 1)
        }

    def to_run(self, name: str) -> str:
        """What a command line can call this test."""
        return function_of(name) if function_of(name) in self.unsteady else name
