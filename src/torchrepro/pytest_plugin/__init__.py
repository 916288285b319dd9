"""torchrepro inside pytest: `-p torchrepro.pytest_plugin`. docs/reference/api.md has examples.

It brings the `torch_bug` marker and the `supervise` fixture, and collects a `repros` folder.
"""

import pytest

from torchrepro.commands.check.work import check_here
from torchrepro.core.errors import TorchreproError
from torchrepro.pytest_plugin import repros
from torchrepro.pytest_plugin.options import pytest_addoption
from torchrepro.pytest_plugin.repros import pytest_collect_file, pytest_collection_modifyitems
from torchrepro.pytest_plugin.supervised import Supervise

__all__ = ["pytest_addoption", "pytest_collect_file", "pytest_collection_modifyitems"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "torch_bug(*ids): skip the test where one of these repros affects this torch"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    repros.start_session(session.config)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skip a test where its `torch_bug` is known to strike. Where that is unknown, it runs."""
    for marker in item.iter_markers("torch_bug"):
        if not marker.args:
            pytest.fail("torch_bug needs the id of a repro", pytrace=False)
        try:
            findings = [check_here(str(id), item.path.parent) for id in marker.args]
        except TorchreproError as error:
            raise pytest.fail.Exception(f"torch_bug: {error}", pytrace=False) from None
        for finding in findings:
            if finding.state == "affected":
                reason = " ".join([f"{finding.repro}: {finding.title}", *finding.reports[:1]])
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture
def supervise(pytestconfig: pytest.Config) -> Supervise:
    """Run a script under torchrepro's supervisor: `supervise("job.py").assert_clean()`."""
    return Supervise(pytestconfig.rootpath)
