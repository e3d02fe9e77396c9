"""`teardown serve` with a Prefect server that fails, and with one that it takes for Prefect Cloud."""

import os
import re
import signal
import time
from collections import Counter

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from kube_teardown.flows.hosting.messenger import Messenger
from kube_teardown.flows.hosting.outage import Outage
from kube_teardown.flows.runtime import runs
from kube_teardown.sandbox.host.prefect_server import PrefectServer
from kube_teardown.sandbox.objects import finalizers_of
from kube_teardown.targets import lookup
from tests.support import prefect_servers
from tests.support.database import copy_schema
from tests.support.direct import options_for
from tests.support.prefect_api import PrefectApi, soon
from tests.support.prefect_proxy import PrefectProxy
from tests.support.records import FINALIZERS, adopted, expired, has_begun
from tests.support.seen import deleted

pytestmark = pytest.mark.timeout(900)
soak = pytest.mark.skipif(not os.environ.get("SOAK"), reason="takes minutes; see `make soak`")


@pytest.fixture
def new_server(prefect_server, tmp_path):
    """Makes a server for the test alone. All that it makes have one database."""
    database = copy_schema(prefect_server, tmp_path / "prefect") / "prefect.db"
    return lambda: PrefectServer(f"sqlite+aiosqlite:///{database}", ui=False, settings=prefect_servers.SETTINGS)


def serving(teardown, proxy, *options, **env):
    process = teardown.start("serve", "--interval", "24h", *options, env={"PREFECT_API_URL": proxy.url, **env})
    soon(lambda: "get_scheduled_flow_runs" in str(proxy.requests) or not process.running, 240)
    assert process.running, process.output
    return process


def assert_told_once(process):
    assert [process.output.count(words) for words in ("keeps trying", "is back after")] == [1, 1], process.output
    process.kill(signal.SIGINT)
    assert process.wait().exit_code == 0


def test_a_server_that_answers_429_is_alive(prefect_server):
    with PrefectProxy(prefect_server.api_url) as proxy, temporary_settings({PREFECT_API_URL: proxy.url}):
        proxy.fail_with(429)
        assert runs.trouble() is None
        proxy.fail_with(500)
        assert runs.trouble()


def test_a_refusal_withdraws_the_requests_that_have_not_arrived(sandbox, prefect):
    first, later = (lookup.open_cluster(sandbox.cluster(name).target, options_for(sandbox)) for name in ("held", "new"))
    with temporary_settings({PREFECT_API_URL: prefect.url}):
        messenger = Messenger(Outage(print), print)
        messenger.request(first.stored)
        messenger.refused("too many")
        messenger.request(later.stored)
        messenger._deliver()

    soon(lambda: prefect.events("cluster.delete-requested", "managed/new"))
    assert not prefect.events("cluster.delete-requested", "managed/held")


@pytest.mark.slow
def test_serve_outlives_errors_and_then_tears_down_what_was_deleted_meanwhile(sandbox, teardown, new_server):
    cluster = adopted(sandbox.cluster("meanwhile"))
    with new_server() as server, PrefectProxy(server.api_url) as proxy:
        process = serving(teardown, proxy)

        for status in (500, 429, 401):
            proxy.fail_with(status)
            before = len(proxy.requests)
            if status == 500:
                cluster.delete_record()
            soon(lambda before=before: str(proxy.requests[before:]).count("get_scheduled") >= 4 or not process.running)
        newcomer = sandbox.cluster("newcomer", plane="neighbour")
        soon(lambda: finalizers_of(newcomer.record()) == FINALIZERS)
        assert not has_begun(cluster)
        proxy.fail_with(0)

        assert PrefectApi(server.api_url).outcome(cluster.target)["state_type"] == "COMPLETED"
        assert not cluster.record()
        assert_told_once(process)


@soak
def test_serve_and_its_runs_outlive_a_server_that_is_stopped_for_a_minute(sandbox, teardown, new_server):
    busy, meanwhile = adopted(sandbox.cluster("busy")), adopted(sandbox.cluster("meanwhile", plane="neighbour"))
    busy.add_machines(1)
    busy.add_load_balancer("shop/web", stuck=True)
    with PrefectProxy("") as proxy:
        with new_server() as server:
            proxy.leads_to = server.api_url
            process = serving(teardown, proxy)
            busy.delete_record()
            soon(lambda: deleted(sandbox, "services"))
        meanwhile.delete_record()
        time.sleep(60)

        with new_server() as server:
            proxy.leads_to, prefect = server.api_url, PrefectApi(server.api_url)
            assert prefect.outcome(meanwhile.target)["state_type"] == "COMPLETED"
            busy.unstick("shop/web")
            assert prefect.outcome(busy.target)["state_type"] == "COMPLETED"
            assert (busy.record(), meanwhile.record()) == (None, None)
            assert_told_once(process)


@soak
def test_the_cap_holds_for_what_is_deleted_one_by_one_during_an_outage(sandbox, teardown, new_server):
    pruned = [adopted(sandbox.cluster(f"pruned-{number}", own_identity=True)) for number in range(3)]
    with new_server() as server, PrefectProxy(server.api_url) as proxy:
        process, prefect = serving(teardown, proxy, "--max-clusters", "2"), PrefectApi(server.api_url)
        proxy.fail_with(502)
        for cluster in pruned:
            cluster.delete_record()
            soon(lambda cluster=cluster: cluster.target in process.output)
        proxy.fail_with(0)

        assert "3 clusters are due at once" in soon(lambda: prefect.events("sweep.refused"))[0]["message"]
        assert not [each for each in prefect.events("cluster.delete-requested") if "pruned" in each["target"]]
        assert not any(map(has_begun, pruned))


@soak
def test_a_full_sweep_stays_within_prefect_clouds_rate_limit(sandbox, teardown, new_server):
    """As many clusters as the cap allows, with nothing in them: runs that follow one another at once cost the most."""
    clusters = [expired(sandbox.cluster(f"ci-{number}", own_identity=True)) for number in range(10)]
    with new_server() as server, PrefectProxy(server.api_url) as proxy:
        serving(teardown, proxy, PREFECT_CLOUD_API_URL=proxy.url, PREFECT_API_KEY="made-up")
        prefect = PrefectApi(server.api_url)
        prefect.start("sweep")
        soon(lambda: not any(cluster.record() for cluster in clusters), 600)
        for cluster in clusters:
            prefect.outcome(cluster.target)

        paths = Counter(f"{method} {re.sub('[-0-9a-f]{36}', 'ID', path)}" for _, method, path in proxy.requests)
        print(f"{len(proxy.requests)} requests, at most {proxy.most_in_a_minute()} in a minute: {paths}")
        assert proxy.most_in_a_minute() < 400
