"""A team's project, and what a build of it holds."""

SAYS_VERSIONS = """
    import torch
    from importlib.metadata import distributions
    print(*sorted(f"{found.name}=={found.version}" for found in distributions()))
    """
BACKEND = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


def installed(cli, *arguments):
    done = cli("run", cli.write("versions.py", SAYS_VERSIONS), "--python", cli.python, *arguments)
    assert done.status == 0, done.output
    return set(done.result["attempts"][0]["output"].split())


def uv_project(cli, cpu, torch="2.3.1"):
    cli.write("src/trainer/__init__.py", "import requests, torch")
    cli.write(
        "pyproject.toml",
        f"""
        [project]
        name = "trainer"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["requests>=2"]
        optional-dependencies = {{cpu = ["torch=={torch}"], gpu = ["torch=={torch}"]}}
        [dependency-groups]
        audio = ["torchaudio"]
        [tool.uv]
        conflicts = [[{{extra = "cpu"}}, {{extra = "gpu"}}]]
        sources.torch = [{{index = "cpu", extra = "cpu"}}]
        index = [{{name = "cpu", url = "{cpu}", explicit = true}}]
        pip = {{generate-hashes = true, universal = true, emit-index-url = true}}
        {BACKEND.replace(chr(10), chr(10) + " " * 8)}
        """,
    )


def lock(cli):
    done = cli.shell("uv lock")
    assert done.returncode == 0, done.stderr
