"""What makes another build in the cache."""

from projects import BACKEND, installed
from standin import torch_wheel, wheel


def test_a_waiver_installs_nothing_again_but_a_new_version_does(cli, cpu):
    project = f'[project]\nname="a"\nversion="1"\ndependencies=["torch"]\n{BACKEND}'
    waiver = '\n[[tool.torchrepro.waivers]]\nrepro = "versions"\nreason = "Rare"\n'
    cli.write("src/a/__init__.py", "")
    counts = []
    for text in (project, project + waiver, project.replace('"1"', '"2"')):
        cli.write("pyproject.toml", text)
        installed(cli, "--torch", "2.8.0", "--project", ".")
        counts.append(len(cli("cache", "list").data["builds"]))
    assert counts == [1, 1, 2]


def test_a_lock_as_the_build_and_as_a_guest_are_two_environments(cli):
    torch_wheel(cli.wheels, "2.4.0"), wheel(cli.wheels, "helper", "1.0")
    pins = cli.write("requirements.txt", "torch==2.4.0\nhelper==1.0\n")
    cli("run", "nested_profilers", "--torch", pins, "--python", cli.python)
    assert "helper==1.0" in installed(cli, "--torch", "2.4.0", "--project", pins)
