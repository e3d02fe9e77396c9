"""A ManagedCluster that the release's CRD took is taken, whole, by the CRD that `teardown install` applies."""

from functools import partial

import pytest

from kube_teardown.targets import crd
from tests.release import describing, fixtures
from tests.support.waiting import eventually
from tests.targets.test_manifests import CLEAN


def test_every_field_keeps_its_type_its_pattern_its_values_and_whether_it_is_required():
    today = crd.definition()
    ttl = today["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["ttl"]
    ttl["pattern"] = ttl["pattern"].replace("([0-9]{1,5}d)?", "")  # An optional part, so it only takes more.

    released = describing.of_crd(fixtures.interface("crd"))
    cloud, kubeconfig = sorted(describing.breaks(released, describing.of_crd(today)))

    assert "aws: required was True" in cloud  # Any one cloud will do.
    assert "kubeconfigSecretRef: required was True" in kubeconfig  # A rule asks for it, of every record but a Shoot's.


@pytest.mark.without_prefect
def test_a_ttl_in_days_asks_for_the_new_crd(sandbox, teardown, tmp_path):
    (file := tmp_path / "cluster.yaml").write_text(CLEAN.replace("8h", "7d"))
    register = partial(teardown, "register", file)
    released = fixtures.interface("crd")
    sandbox.management.patch("CustomResourceDefinition", released["metadata"]["name"], {"spec": released["spec"]})
    try:
        refused = eventually(lambda: (result := register()).exit_code and result)
    finally:
        teardown("install")

    assert (refused.exit_code, "run `teardown install`" in refused.stderr) == (2, True)
    eventually(lambda: register().exit_code == 0)
