import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from kube_teardown import heap
from kube_teardown.sandbox import Sandbox, binaries, enclosure
from kube_teardown.sandbox.folder import Folder
from kube_teardown.sandbox.prefect_server import PrefectServer, is_healthy
from tests.support import hermetic
from tests.support.command import ForkServer, Teardown
from tests.support.waiting import eventually

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")

_PREFECT = pytest.StashKey()
_FORKS = pytest.StashKey()
_DOWNLOADS = pytest.StashKey()


@dataclass
class SharedPrefectServer:
    """The server that xdist's controller started for all its workers."""

    api_url: str
    home: Path

    def wait_until_ready(self):
        eventually(lambda: is_healthy(self.api_url), timeout=180)


def pytest_addoption(parser):
    parser.addoption("--crds", metavar="FOLDER", help="load the real CRDs from this folder in place of ours")
    parser.addoption("--kind", action="store_true", help="run on kind clusters (needs kind and Docker)")


def pytest_configure(config):
    heap.collect_rarely()
    # Before the proxy settings go, which the download may need.
    if not config.option.help and not config.option.collectonly:
        binaries.fetch()
    # A worker's environment is sealed from its start.
    config.stash[_DOWNLOADS] = getattr(config, "workerinput", {}).get("downloads") or hermetic.download_settings()
    home = Folder("home")
    config.add_cleanup(home.remove)
    hermetic.seal(home.path)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    server = _prefect(node.config)
    node.workerinput["prefect"] = server.api_url, str(server.home)
    node.workerinput["downloads"] = node.config.stash[_DOWNLOADS]


def _prefect(config):
    if _PREFECT not in config.stash:
        if shared := getattr(config, "workerinput", {}).get("prefect"):
            config.stash[_PREFECT] = SharedPrefectServer(shared[0], Path(shared[1]))
        else:
            config.stash[_PREFECT] = server = PrefectServer(ui=False, wait=False).__enter__()
            config.add_cleanup(server.__exit__)
    return config.stash[_PREFECT]


def _forks(config):
    if _FORKS not in config.stash:
        config.stash[_FORKS] = forks = ForkServer(os.environ | {"PREFECT_API_URL": _prefect(config).api_url})
        config.add_cleanup(forks.close)
    return config.stash[_FORKS]


@pytest.fixture(scope="session")
def running_sandbox(request):
    config = request.config
    if any("teardown" in item.fixturenames for item in request.session.items):
        _forks(config)  # Starts it, and Prefect, while the control planes come up.
    with Sandbox(config.getoption("--crds"), kind=config.getoption("--kind")) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def prefect_server(pytestconfig):
    """Has `api_url` and `home`."""
    server = _prefect(pytestconfig)
    server.wait_until_ready()
    return server


@pytest.fixture(scope="session")
def network_namespaces():
    if obstacle := enclosure.obstacle():
        pytest.skip(obstacle)


@pytest.fixture(scope="session")
def aws_controllers_program(pytestconfig, network_namespaces):
    """Fetched only when a test needs it, while the other workers go on."""
    if pytestconfig.getoption("--kind"):
        pytest.skip("kind's own volume binder cannot be switched off")
    binaries.fetch(binaries.WITH_AWS, pytestconfig.stash[_DOWNLOADS])


@pytest.fixture
def sandbox(running_sandbox):
    running_sandbox.reset()
    yield running_sandbox
    assert not running_sandbox.crashes


@pytest.fixture
def cluster(sandbox):
    """A ManagedCluster with one machine."""
    cluster = sandbox.cluster("a1b2")
    cluster.add_machines(1)
    return cluster


@pytest.fixture
def teardown(sandbox, pytestconfig, tmp_path, request):
    with_prefect = not request.node.get_closest_marker("without_prefect")
    command = Teardown(_forks(pytestconfig), sandbox, _prefect(pytestconfig), tmp_path, with_prefect)
    yield command
    command.end_all()


@pytest.fixture
def closed_port():
    """Bound by us and not listening, so that nothing else can be behind it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{held.getsockname()[1]}"
