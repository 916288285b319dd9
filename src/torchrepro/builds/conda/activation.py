"""The variables of a process in an activated conda environment.

This takes conda's steps without conda, which an image that holds an environment often lacks.
"""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torchrepro.core.errors import BuildError
from torchrepro.core.privacy.secrets import redact, secrets_in
from torchrepro.files import read_text
from torchrepro.process.linux import die_with_parent

_SECONDS = 120
_UNSET = "***unset***"  # what `conda env config vars unset` leaves
_THE_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD")


@dataclass(frozen=True)
class Activation:
    """What a project adds to the activation that its packages bring."""

    variables: tuple[tuple[str, str], ...] = ()
    scripts: tuple[str, ...] = ()  # run after those of the packages
    last_variables: tuple[tuple[str, str], ...] = ()  # set after all scripts, and `$NAME` expands


def is_conda_environment(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir()


def activated(prefix: Path, activation: Activation) -> dict[str, str]:
    """Leave the environment that is active, if any, and enter this one."""
    variables, lines = dict(os.environ), []
    if active := variables.get("CONDA_PREFIX"):
        lines += _sourcing(reversed(_scripts_of(Path(active), "deactivate")))
        lines += [f"unset {shlex.quote(name)}" for name in _variables_of(Path(active))]
        variables["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if p != f"{active}/bin")
    name = prefix.name if prefix.parent.name == "envs" else str(prefix)
    entering = {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": name, "CONDA_SHLVL": "1"}
    entering |= _variables_of(prefix) | dict(activation.variables)
    lines.append(f'export PATH={shlex.quote(str(prefix / "bin"))}:"$PATH"')
    lines += [f"export {shlex.quote(f'{name}={value}')}" for name, value in entering.items()]
    lines += _sourcing([*_scripts_of(prefix, "activate"), *activation.scripts])
    for name, value in activation.last_variables:
        escaped = value.replace('"', r"\"")
        lines.append(f'export {shlex.quote(name)}="{escaped}"')
    after = _variables_after(lines, variables, prefix)
    kept = {name: variables[name] for name in _THE_SHELLS_OWN if name in variables}
    return {name: value for name, value in after.items() if name not in _THE_SHELLS_OWN} | kept


def _scripts_of(prefix: Path, step: str) -> list[Path]:
    return sorted(prefix.glob(f"etc/conda/{step}.d/*.sh"))


def _sourcing(scripts: Iterable[Path | str]) -> list[str]:
    return [f". {shlex.quote(str(script))}" for script in scripts]


def _variables_of(prefix: Path) -> dict[str, str]:
    """Those that its packages set, and then those of `conda env config vars`."""
    variables: dict[str, str] = {}
    for path in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), *prefix.glob("conda-meta/state")):
        try:
            table = json.loads(read_text(path) or "{}")
            variables |= table.get("env_vars", {}) if path.name == "state" else table
        except (ValueError, TypeError, AttributeError):
            raise BuildError(f"cannot activate {prefix}: {path} is not a JSON object") from None
    return {name: value for name, value in variables.items() if value != _UNSET}


def _variables_after(lines: list[str], variables: dict[str, str], prefix: Path) -> dict[str, str]:
    # Files and not pipes: a script may leave a daemon behind, which would hold a pipe open.
    with (
        tempfile.NamedTemporaryFile(prefix="torchrepro-") as script,
        tempfile.NamedTemporaryFile(prefix="torchrepro-") as report,
        tempfile.TemporaryFile() as output,
    ):
        last = f"/usr/bin/env -0 > {shlex.quote(report.name)}"
        script.write(os.fsencode("\n".join([*lines, last, ""])))
        script.flush()
        try:
            subprocess.run(
                ["/bin/bash", script.name],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=_SECONDS,
                preexec_fn=die_with_parent,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise BuildError(f"activating {prefix} took over {_SECONDS} s") from None
        entries = [os.fsdecode(one).partition("=") for one in report.read().split(b"\0") if one]
        output.seek(0)
        said = redact(output.read()[-2000:].decode(errors="replace"), secrets_in(variables))
    if not entries:
        raise BuildError(f"cannot activate {prefix}: a script ended the shell.\n{said}".rstrip())
    return {name: value for name, _, value in entries}
