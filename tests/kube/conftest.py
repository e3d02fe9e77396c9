import pytest

from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from tests.support.stub import serving


@pytest.fixture
def faults(sandbox):
    return sandbox.cluster(record="context").behind_proxy()


@pytest.fixture
def api(sandbox, faults):
    return Api(kubeconfig.from_files(str(sandbox.kubeconfig), "workload"))


@pytest.fixture
def stub():
    with serving() as server:
        yield server
