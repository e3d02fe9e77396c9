import json

import pytest
import urllib3

from kube_teardown.kube import kubeconfig
from kube_teardown.sandbox.faults import FAULTS, Faults
from kube_teardown.sandbox.objects import new

MAPS = "/api/v1/namespaces/default/configmaps"


@pytest.fixture
def faults(sandbox):
    return sandbox.cluster().behind_proxy()


@pytest.fixture
def send(sandbox, faults):
    plane = sandbox.workload
    headers = {"Authorization": f"Bearer {plane.token_for('teardown')}"}
    return lambda method, path, **options: urllib3.request(
        method, plane.front_url + path, headers=headers, retries=False, timeout=10, **options
    )


def test_the_sandboxs_kubeconfig_leads_through_the_proxy(sandbox, faults):
    faults.script(503, "GET", "configmaps", times=2)
    kubeconfig.from_files(str(sandbox.kubeconfig)).request("GET", MAPS)
    assert (faults.counts, faults.requests) == ({"503": 2}, 3)


def test_a_write_whose_reply_is_lost_has_happened(sandbox, faults, send):
    seen = []
    faults.on_write(lambda n, method, path: seen.append((n, bool(sandbox.workload.get("ConfigMap", "default/a")))))
    faults.script("lost-reply", "POST")
    with pytest.raises(urllib3.exceptions.ProtocolError):
        send("POST", MAPS, json=new("v1", "ConfigMap", "a"))
    assert seen == [(1, True)]


def test_watches_are_relayed_cut_or_expired(sandbox, faults, send):
    sandbox.workload.create(new("v1", "ConfigMap", "default/a"))
    watch = f"{MAPS}?watch=true&timeoutSeconds=1"
    assert json.loads(send("GET", watch).data)["type"] == "ADDED"
    faults.script("410")
    assert json.loads(send("GET", watch).data)["object"]["code"] == 410
    faults.script("cut-watch")
    with pytest.raises(urllib3.exceptions.ProtocolError):
        send("GET", watch)


def test_a_server_can_throttle_reject_a_token_and_be_lost(sandbox, faults, send):
    faults.script(429)
    assert send("GET", MAPS).headers["Retry-After"] == "1"
    faults.reject(sandbox.workload.token_for("teardown"))
    assert send("GET", MAPS).status == 401
    faults.refuse("workload")
    with pytest.raises(urllib3.exceptions.ProtocolError):
        send("GET", MAPS)
    faults.heal()
    assert send("GET", MAPS).status == 200


def test_a_seed_gives_the_same_faults_at_the_rate_asked_for():
    def draw(seed):
        faults = Faults(rate=0.3, seed=seed)
        requests = [("PATCH", MAPS), ("GET", f"{MAPS}?watch=true")] * 500
        return [faults.choose("workload", method, path, "") for method, path in requests]

    assert draw(1) == draw(1) != draw(2)
    assert 650 < draw(1).count(None) < 750
    assert set(draw(1)) == {None, *FAULTS}
