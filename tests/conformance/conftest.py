"""Most scenarios run twice: on the stand-in in `make systems`, and on the real controller in `make conformance`."""

from pathlib import Path

import pytest

from kube_teardown.sandbox.controllers.supplied import Supplied


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.conformance)])
def supply(request):
    """The real programs that the test module's `REQUIRES` names, or None when it is the stand-in's turn."""
    if request.param == "stand-in":
        return None
    if not (root := request.config.getoption("--controllers")):
        pytest.skip("no folder of controllers was given: make conformance CONTROLLERS=FOLDER")
    supplied = Supplied(Path(root), request.module.REQUIRES)
    if lack := supplied.lack():
        pytest.skip(lack)
    if request.config.getoption("--kind"):
        pytest.skip("a kind cluster cannot call a program on this machine's loopback")
    request.getfixturevalue("network_namespaces")
    return supplied
