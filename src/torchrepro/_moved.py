"""Keeps the import paths of earlier releases working, from one table."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# The released module, where its names are now, and those names. `old=new` is one that was renamed.
MOVED: dict[str, dict[str, str]] = {
    "bisect": {"commands.bisect.driver": "Bisection"},
    "bisect.answer": {"commands.bisect.answer": "describe_search add_answer"},
    "bisect.driver": {"commands.bisect.driver": "Bisection"},
    "bisect.journal": {"commands.bisect.journal": "Trial Journal"},
    "cases": {"engine.cases": "Case backends_of make_cases shard_of"},
    "catalogue": {
        "catalogue.targets": (
            "IS_CHECKOUT DATA Target display_path evidence_folder read_evidence"
            " load_script command_target catalogue_ids catalogue find_targets"
            " one_target distinct in_areas"
        )
    },
    "cli.bisect": {"cli.released": "bisect"},
    "cli.browse": {"cli.released": "list_repros show"},
    "cli.check": {"cli.released": "check"},
    "cli.disk": {"cli.released": "cache"},
    "cli.explore": {"cli.released": "explore"},
    "cli.gate": {"cli.released": "gate"},
    "cli.new": {"cli.released": "new"},
    "cli.record": {"cli.released": "record"},
    "cli.report": {"cli.released": "report"},
    "cli.run": {"cli.released": "run plan", "engine.cases": "describe_shard"},
    "cli.session": {"cli.released": "selection_of open_provider open_engine one_case"},
    "cli.values": {
        "commands.values": (
            "seconds count confidence rate size shard backends words python requirement output"
        )
    },
    "core.text": {"core.secrets": "secrets_in redact"},
    "engine": {
        "engine.runner": "DEFAULT_TIMEOUT Engine",
        "core.verdict": "CANNOT_RUN_HERE",
        "engine.options": "Options",
    },
    "envs.install": {"envs.contents": "companions"},
    "explore": {"commands.explore": "explore=smallest_failing"},
    "files": {"_files": "read_text write_text"},
    "gate": {
        "commands.gate.pairs": "Pair",
        "commands.gate.rounds": "run_gate",
        "commands.gate.findings": "is_named",
    },
    "logbook": {"engine.logbook": "Logbook"},
    "overview": {
        "report.catalogue": "affected_text",
        "cli.released": "workaround_text evidence_results catalogue_page",
    },
    "planning": {"commands.plan": "download_sizes plan=planned_cells"},
    "project": {"catalogue.project": "Project find_project", "catalogue.revision": "Revision"},
    "report.html": {"report.pages.cases": "Column Cell Row"},
    "schedule": {"engine.schedule": "run_cases"},
    "selection": {"catalogue.selection": "Selection matrix_requests select_cells"},
    "stored_results": {"report.stored": "read_results schema"},
}


def _provide(module: ModuleType) -> None:
    """Give a module its moved names. Each is imported when it is first asked for."""
    places = {
        name.partition("=")[0]: (f"torchrepro.{place}", name.rpartition("=")[2])
        for place, names in MOVED[module.__name__.removeprefix("torchrepro.")].items()
        for name in names.split()
    }

    def find(name: str) -> object:
        if name == "__all__":  # for `import *`
            return [*places, *(own for own in vars(module) if not own.startswith("_"))]
        if name not in places:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        place, new_name = places[name]
        return getattr(importlib.import_module(place), new_name)

    vars(module)["__getattr__"] = find


class _StillThere(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _provide(module)


class _Gone(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _provide(module)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "torchrepro" or inner not in MOVED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:  # not a folder that holds only stale bytecode
            spec.loader = _StillThere(name, spec.origin)
            return spec
        is_package = any(other.startswith(f"{inner}.") for other in MOVED)
        return ModuleSpec(name, _Gone(name, __file__), is_package=is_package)


def install() -> None:
    sys.meta_path.insert(0, _Finder)
