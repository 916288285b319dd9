"""The source and the Python that a pin file gets."""

from projects import installed


def test_a_source_serves_a_file_that_names_no_index(cli, cpu):
    cli.write("pins.txt", "torch==2.3.1+cpu\nrequests")
    assert "try --source cpu" in cli("plan", "--torch", "pins.txt").output
    packages = installed(cli, "--torch", "pins.txt", "--source", "cpu")
    assert packages >= {"torch==2.3.1+cpu", "requests==3.0"}


def test_requires_python_holds_for_an_exact_pin(cli, cpu):
    project = '[project]\nname="a"\nversion="1"\ndependencies=["torch==2.3.1"]\n'
    cli.write("pyproject.toml", project + 'requires-python = "<3.11"')
    done = cli("plan", "--torch", "pyproject.toml", "--python", cli.python)
    assert (done.status, "requires Python <3.11" in done.output) == (2, True)
    del cli.env["UV_PYTHON_DOWNLOADS"]  # a plan only looks at what uv has on offer
    assert cli("plan", "--torch", "pyproject.toml").data["cells"][0]["python"] == "3.10"
    assert cli("check", "pyproject.toml").data["check"]["build"]["python"] == "3.10"


def test_a_fault_in_the_file_is_not_blamed_on_the_python(cli, cpu):
    done = cli("plan", "--torch", cli.write("wheels.txt", "torch==2.3.1\n-r more-wheels.txt"))
    assert (done.status, "cannot read more-wheels.txt" in done.output) == (2, True)
    assert "no Python here" not in done.output


def test_a_locked_torch_that_is_no_version_is_not_taken_for_the_latest(cli, cpu):
    package = '[[package]]\nname = "torch"\nversion = "two"\n'
    cli.write("poetry.lock", f'{package}[metadata]\ncontent-hash = "0"')
    done = cli("plan", "--torch", "poetry.lock", "--python", cli.python)
    assert (done.status, "two" in done.output) == (2, True)
