import base64
import json

import pytest

from kube_teardown.errors import TeardownError
from kube_teardown.kube import kubeconfig


def read(cluster, path):
    secret = cluster.management.get("Secret", cluster.home.kubeconfig_key)
    text = base64.b64decode(secret["data"]["kubeconfig"]).decode()
    return json.loads(kubeconfig.from_text(lambda: text, cluster.name).request("GET", path))


def test_records_on_one_plane_differ_only_in_the_uid_of_kube_system(sandbox):
    plain = sandbox.cluster("plain")
    clusters = [plain, sandbox.cluster("a", own_identity=True), sandbox.cluster("b", "kubermatic", own_identity=True)]

    seen = [read(cluster, "/api/v1/namespaces/kube-system") for cluster in clusters]

    uids = [namespace["metadata"].pop("uid") for namespace in seen]
    assert (uids, len(set(uids))) == ([cluster.identity for cluster in clusters], 3)
    assert seen[0] == seen[1] == seen[2]
    assert read(clusters[1], "/api/v1/namespaces/default") == read(plain, "/api/v1/namespaces/default")


def test_what_would_ignore_an_identity_is_refused(sandbox):
    with pytest.raises(TeardownError, match="no kubeconfig of its own"):
        sandbox.cluster("a", "context", own_identity=True)
    with pytest.raises(TeardownError, match="injects no faults"):
        sandbox.cluster("b", own_identity=True).behind_proxy()
