"""Whether a build and this machine have what a repro says that it needs."""

import ctypes.util
import functools
import shutil

from torchrepro.builds.environment import Environment, cpu_features, machine_may_have_gpu
from torchrepro.builds.requests import name_of
from torchrepro.core.decisions import verdict
from torchrepro.core.results.model import SkipKind
from torchrepro.core.versions import allows
from torchrepro.engine.cases import Case

_find_library = functools.cache(ctypes.util.find_library)  # each call starts a program


class Skip(Exception):
    def __init__(self, reason: str, kind: SkipKind = "other") -> None:
        super().__init__(reason)
        self.kind = kind


def packages_of(case: Case) -> list[str]:
    header = case.target.header
    return [name_of(requirement) for requirement in header.needs.packages] if header else []


def check_machine(case: Case) -> None:
    """Skip for what no install can supply, before anything is installed."""
    if (header := case.target.header) is None:
        return
    for feature in header.needs.cpu:
        if feature not in cpu_features():
            raise Skip(f"needs a CPU with {feature}")
    for library in header.needs.libraries:
        if not _find_library(library):
            raise Skip(f"needs the system library lib{library}")


def may_run(case: Case) -> bool:
    """False if it is plain, before any install, that the case would be skipped."""
    header, cell = case.target.header, case.cell
    try:
        check_machine(case)
    except Skip:
        return False
    return (
        (not case.gpus or machine_may_have_gpu())
        and allows(case.target.metadata.requires_python, cell.python)
        and not (header and header.why_masked(cell.torch, cell.python))
    )


def check_build(case: Case, environment: Environment) -> None:
    assert case.target.header
    needs, facts = case.target.header.needs, environment.facts
    if case.gpus > (facts.gpus if facts else 0):
        raise Skip("needs a GPU" if case.gpus == 1 else f"needs {case.gpus} GPUs", "gpu")
    for name in needs.names:
        if facts and not facts.api[name]:
            raise Skip(verdict.LACKS_API + name, "api")
    if reason := case.target.header.why_masked(environment.build.torch, environment.build.python):
        raise Skip(reason)
    for package in packages_of(case):
        if facts and not environment.folder and package not in facts.packages:
            raise Skip(f"needs the package {package}")
    variables = environment.variables(for_repro=True)
    for program in needs.programs:
        if not shutil.which(program, path=variables["PATH"]):
            raise Skip(f"needs the program {program}")
    compiler = variables.get("CXX", "g++")  # as torch chooses
    if needs.compiler and not shutil.which(compiler, path=variables["PATH"]):
        raise Skip("needs a C++ compiler: g++, or the one that CXX names")
