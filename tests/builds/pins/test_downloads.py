"""The file that is installed is checked against the pin file's hash."""

import pytest
from projects import installed, lock
from standin import sha256_of, torch_wheel, wheel


@pytest.mark.parametrize("name", ["pins.txt", "uv.lock", "poetry.lock"])
def test_hashes_are_checked(cli, index, name):
    index.lists_hashes = True
    digest = f"sha256:{sha256_of(torch_wheel(cli.wheels, '2.4.0'))}"
    cli.write("pins.txt", f"torch==2.4.0 --hash={digest}")
    cli.write("pyproject.toml", '[project]\nname="a"\nversion="1"\ndependencies=["torch"]')
    lock(cli)
    package = f'name = "torch"\nversion = "2.4.0"\nfiles = [{{file = "x", hash = "{digest}"}}]'
    cli.write("poetry.lock", f'[[package]]\n{package}\n[metadata]\ncontent-hash = "0"')
    assert installed(cli, "--torch", name) == {"torch==2.4.0"}
    cli("cache", "prune")
    torch_wheel(cli.wheels, "2.4.0", "print('tampered')")
    done = cli("run", cli.script(), "--torch", name)
    assert (done.status, "Hash mismatch" in done.output) == (2, True), done.output


@pytest.mark.parametrize("hashed", ["this", "other"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("uv.lock", "uv lock"),
        ("pylock.toml", "uv export -o pylock.toml"),
        ("pylock.toml", "uv pip compile --universal pyproject.toml -o pylock.toml"),
    ],
)
def test_a_lock_of_pytorchs_index_in_which_only_some_files_have_hashes(
    cli, index, name, command, hashed
):
    index.lists_hashes = True
    folder, tag = index.folder / "whl/cpu", f"cp{cli.python.replace('.', '')}-none-any"
    needs = ["pytorch-triton"]
    wheel(folder, "pytorch_triton", "3.0")  # which the default index lacks
    # One that would do too must not turn the check off, and one that would not must not refuse.
    other_tag = "py3-none-any" if hashed == "this" else "py3-none-win_amd64"
    files = {
        "this": torch_wheel(folder, "2.3.1+cpu", tag=tag, requires=needs),
        "other": torch_wheel(folder, "2.3.1+cpu", tag=other_tag, requires=needs),
    }
    project = '[project]\nname="a"\nversion="1"\nrequires-python=">=3.11"\ndependencies=["torch"]\n'
    cli.write("pyproject.toml", f'{project}[[tool.uv.index]]\nurl = "{index.url}/whl/cpu"')
    assert cli.shell(command).returncode == 0
    digest = sha256_of(files["other" if hashed == "this" else "this"])
    text = (cli.folder / name).read_text().replace(f'sha256 = "{digest}"', "")
    cli.write(name, text.replace(f', hash = "sha256:{digest}"', ""))
    assert digest not in (cli.folder / name).read_text()
    assert installed(cli, "--torch", name) == {"torch==2.3.1+cpu", "pytorch_triton==3.0"}
    if hashed == "this":
        cli("cache", "prune")
        torch_wheel(folder, "2.3.1+cpu", "print('tampered')", tag=tag, requires=needs)
        done = cli("run", cli.script(), "--torch", name, "--python", cli.python)
        assert (done.status, "Hash mismatch" in done.output) == (2, True), done.output
