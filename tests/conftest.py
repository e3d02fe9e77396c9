import os
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

from kube_teardown.sandbox import Sandbox
from kube_teardown.sandbox.controllers import enclosure
from kube_teardown.sandbox.host.folder import Folder
from kube_teardown.sandbox.host.prefect_server import is_healthy
from kube_teardown.sandbox.planes import binaries
from tests.support import hermetic, prefect_servers
from tests.support.command import Forks, Teardown, fork_server
from tests.support.in_process import InProcess
from tests.support.waiting import eventually

settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")

_SERVERS = {"running_sandbox", "prefect_server", "aws_server", "running_google", "running_azure"}
"""A test that needs one of these fixtures gets the marker `server`, and `make check` leaves it out."""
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
    parser.addoption("--controllers", metavar="FOLDER", help="the real controllers for the tests marked conformance")
    parser.addoption("--kind", action="store_true", help="run on kind clusters (needs kind and Docker)")


def pytest_configure(config):
    config.addinivalue_line("markers", "server: needs a control plane, Prefect or a fake cloud; set from its fixtures")
    config.addinivalue_line("markers", "slow: takes half a minute or more, so it runs first")
    config.addinivalue_line(
        "markers", "conformance: needs a large download or a supplied controller; see `make conformance`"
    )
    # A download needs the user's proxies and authorities. A worker's environment is sealed from its start.
    config.stash[_DOWNLOADS] = getattr(config, "workerinput", {}).get("downloads") or dict(os.environ)
    home = Folder("home")
    config.add_cleanup(home.remove)
    hermetic.seal(home.path)
    with suppress(AttributeError, OSError):  # Only Linux has it, and not in every container.
        # Some thirty processes share the cores, and inherit this. One that wakes no longer interrupts one that runs.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if _SERVERS.intersection(item.fixturenames):
            item.add_marker("server")
    # Or one worker would still be at a long test when the others have nothing left to do.
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_collection_finish(session):
    if not session.config.option.collectonly and any(item.get_closest_marker("server") for item in session.items):
        binaries.fetch(env=session.config.stash[_DOWNLOADS])


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    server = _prefect(node.config)
    node.workerinput["prefect"] = server.api_url, str(server.home)
    node.workerinput["forks"] = _forks(node.config).address
    node.workerinput["downloads"] = node.config.stash[_DOWNLOADS]


def _until_the_end(config, server):
    config.add_cleanup((exits := ExitStack()).close)
    return exits.enter_context(server)


def _prefect(config):
    if _PREFECT not in config.stash:
        if shared := getattr(config, "workerinput", {}).get("prefect"):
            config.stash[_PREFECT] = SharedPrefectServer(shared[0], Path(shared[1]))
        else:
            config.stash[_PREFECT] = _until_the_end(config, prefect_servers.running(wait=False))
    return config.stash[_PREFECT]


def _forks(config):
    if _FORKS not in config.stash:
        env = os.environ | {"PREFECT_API_URL": _prefect(config).api_url}
        address = getattr(config, "workerinput", {}).get("forks") or _until_the_end(config, fork_server(env))
        config.stash[_FORKS] = Forks(address, env)
    return config.stash[_FORKS]


def _runs_the_real_command(item):
    return ("real_teardown" if item.get_closest_marker("without_prefect") else "teardown") in item.fixturenames


@pytest.fixture(scope="session")
def running_sandbox(request):
    config = request.config
    if any(map(_runs_the_real_command, request.session.items)):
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
def commands_in(running_sandbox, pytestconfig):
    """Given a folder, makes a `teardown` for a fixture that outlasts a test. That fixture must call its `end_all`."""
    return partial(Teardown, _forks(pytestconfig), running_sandbox, _prefect(pytestconfig))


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


@pytest.fixture(scope="session")
def gcp_controllers_program(pytestconfig, network_namespaces):
    binaries.fetch(binaries.WITH_GCP, pytestconfig.stash[_DOWNLOADS])


@pytest.fixture(scope="session")
def azure_controllers_program(pytestconfig, network_namespaces):
    binaries.fetch(binaries.WITH_AZURE, pytestconfig.stash[_DOWNLOADS])


@pytest.fixture(scope="session")
def kind_program(pytestconfig, network_namespaces):
    binaries.fetch(binaries.KIND, pytestconfig.stash[_DOWNLOADS])


@pytest.fixture(scope="session")
def opentofu_programs(pytestconfig, network_namespaces):
    binaries.fetch(binaries.OPENTOFU, pytestconfig.stash[_DOWNLOADS])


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
def real_teardown(sandbox, pytestconfig, tmp_path):
    """Runs the command in a process of its own, through Prefect."""
    command = Teardown(_forks(pytestconfig), sandbox, _prefect(pytestconfig), tmp_path)
    yield command
    command.end_all()


@pytest.fixture
def teardown(sandbox, tmp_path, request):
    """The same as `real_teardown`, unless the test is marked `without_prefect`."""
    if request.node.get_closest_marker("without_prefect"):
        yield (command := InProcess(sandbox, tmp_path))
        command.end_all()
    else:
        yield request.getfixturevalue("real_teardown")


@pytest.fixture
def closed_port():
    """Bound by us and not listening, so that nothing else can be behind it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{held.getsockname()[1]}"
