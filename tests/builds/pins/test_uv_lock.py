"""uv.lock, read without uv."""

from pinfiles import read


def test_a_uv_workspace_with_git_and_url_packages():
    lock = """version = 1
[manifest]
members = ["model"]
[[package]]
name = "model"
source = { editable = "packages/model" }
dependencies = [{ name = "torch" }, { name = "tool" }]
[[package]]
name = "tool"
source = { git = "https://example.org/tool.git?subdirectory=py&rev=main#abc123" }
[[package]]
name = "torch"
version = "2.3.1"
source = { url = "https://example.org/torch-2.3.1-py3-none-any.whl" }
"""
    pins = read(lock, "uv.lock")
    assert pins.torch.url == "https://example.org/torch-2.3.1-py3-none-any.whl"
    assert pins.requirements == (
        "model @ file:///project/packages/model",
        "tool @ git+https://example.org/tool.git@abc123#subdirectory=py",
    )
