import pytest

from kube_teardown.sandbox.clouds.azure import AzureSandbox
from tests.clouds.azure.story import Story


@pytest.fixture(scope="session")
def running_azure():
    with AzureSandbox() as server:
        yield server


@pytest.fixture
def azure(running_azure, monkeypatch):
    """An empty subscription, and an environment that leads nowhere else."""
    running_azure.reset()
    for name, value in (running_azure.env() | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    yield running_azure
    assert running_azure.crashes == []


@pytest.fixture
def shop(azure):
    """A cluster with one Node, whose controllers have stopped. Nothing deletes its resource group."""
    account = azure.cloud("Shop")
    azure.resources.set_tags(account.network.group, {})
    return Story(account)
