import pytest

from kube_teardown.sandbox.clouds.gcp import GcpSandbox
from tests.clouds.gcp.story import Story


@pytest.fixture(scope="session")
def running_google():
    with GcpSandbox() as server:
        yield server


@pytest.fixture
def google(running_google, monkeypatch):
    """An empty Google Cloud, and an environment that leads nowhere else."""
    for name, value in (running_google.env() | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    running_google.reset()
    yield running_google
    assert running_google.crashes == []


@pytest.fixture
def shop(google):
    """A cluster with one Node, whose controllers have stopped."""
    return Story(google.cloud("shop"))
