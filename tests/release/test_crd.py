"""A ManagedCluster that the release's CRD took is taken, whole, by the CRD that `teardown install` applies."""

from kube_teardown.targets import crd
from tests.release import describing, fixtures


def test_every_field_keeps_its_type_its_pattern_its_values_and_whether_it_is_required():
    today = crd.definition()

    (loosened,) = describing.breaks(describing.of_crd(fixtures.interface("crd")), describing.of_crd(today))

    # A rule now asks for it, of every record but a Shoot's.
    assert "kubeconfigSecretRef: required was True" in loosened
