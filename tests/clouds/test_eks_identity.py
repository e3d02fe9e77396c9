"""An EKS cluster is a server's only if the endpoint and a certificate authority are both the same."""

import base64

import pytest

from kube_teardown.clouds.aws.eks_identity import is_same_server
from kube_teardown.kube.transport import Server

OLD, NEW = (b"-----BEGIN CERTIFICATE-----\n%s\nAAAA\n-----END CERTIFICATE-----\n" % body for body in (b"b2xk", b"bmV3"))
ENDPOINT = "https://AB12.gr7.eu-central-1.eks.amazonaws.com"


@pytest.mark.parametrize(
    ("url", "authority", "is_same"),
    [
        (ENDPOINT, OLD, True),
        (ENDPOINT.lower() + ":443/", NEW.replace(b"\n", b"\r\n"), True),
        (ENDPOINT + ":8443", OLD, False),
        (ENDPOINT + ":port", OLD, False),
        (ENDPOINT.replace("AB12", "CD34"), OLD, False),
        (ENDPOINT, OLD.replace(b"b2xk", b"ZWxz"), False),
        (ENDPOINT, b"", False),
    ],
)
def test_the_endpoint_and_one_certificate_prove_the_cluster(url, authority, is_same):
    described = {"endpoint": ENDPOINT, "certificateAuthority": {"data": base64.b64encode(OLD + NEW).decode()}}
    assert is_same_server(described, Server(url, authority)) is is_same


@pytest.mark.parametrize("described", [{}, {"endpoint": ENDPOINT, "certificateAuthority": {}}])
def test_a_cluster_that_is_still_being_made_is_no_servers(described):
    assert not is_same_server(described, Server(ENDPOINT, OLD))
