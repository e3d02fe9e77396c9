"""The guards that depend on how a run came about. The API servers are real; the flow run is only its fields."""

import threading
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from prefect.client.schemas.objects import FlowRun
from prefect.settings import PREFECT_API_URL, temporary_settings

from kube_teardown.errors import RefusedError
from kube_teardown.flows.hosting.watcher import Watcher
from kube_teardown.flows.runtime.admission import Admission
from kube_teardown.targets import lookup
from kube_teardown.targets.due import Unattended
from tests.support.direct import options_for
from tests.support.machines import with_cluster_api
from tests.support.prefect_api import soon
from tests.support.records import deleted_by_hand

EVENT, SWEEP = Unattended(by="event"), Unattended(by="sweep")


def admit(sandbox, target, unattended=None, attempt=1, waited=timedelta(0), **chosen):
    run = FlowRun(flow_id=uuid4(), run_count=attempt, expected_start_time=datetime.now(UTC) - waited)
    options = options_for(sandbox, **chosen)
    Admission(run, unattended).admit(lookup.open_cluster(target, options))


@pytest.mark.parametrize("target", ["managed/ci-1", "cluster-api/fleet/ci-1", "context/workload"])
def test_a_late_start_or_a_blind_retry_may_have_met_a_successor(sandbox, target):
    with_cluster_api(sandbox.cluster("ci-1"))
    admit(sandbox, target)
    with pytest.raises(RefusedError, match="after this run was asked for"):
        admit(sandbox, target, waited=timedelta(days=30))
    with pytest.raises(RefusedError, match="no earlier attempt"):
        admit(sandbox, target, attempt=2)


@pytest.mark.parametrize(
    ("target", "unattended", "chosen", "words"),
    [
        ("managed/a1b2", SWEEP, {}, "not due any more"),
        ("managed/a1b2", EVENT, {"workload_gone": True}, "never uses"),
        ("managed/a1b2", EVENT, {"remove_finalizers": ["example.com/hold"]}, "never uses"),
        ("context/management", EVENT, {}, "is the management cluster"),
        ("aws/eu-central-1/a1b2", EVENT, {}, "only a person"),
        ("aws/eu-central-1/a1b2", SWEEP, {}, "only a person"),
    ],
)
def test_what_needs_a_person_is_refused(sandbox, target, unattended, chosen, words):
    sandbox.cluster()
    admit(sandbox, target, **chosen)
    with pytest.raises(RefusedError, match=words):
        admit(sandbox, target, unattended, **chosen)


def test_neither_an_event_nor_the_watch_acts_while_our_crd_is_being_deleted(sandbox, prefect):
    cluster = deleted_by_hand(sandbox.cluster())
    sandbox.management.delete("CustomResourceDefinition", "managedclusters.kube-teardown.dev")
    for target in (cluster.target, "context/workload"):
        with pytest.raises(RefusedError, match="and every record with it"):
            admit(sandbox, target, EVENT)

    api = lookup.connect(options_for(sandbox))
    with temporary_settings({PREFECT_API_URL: prefect.url}):
        (watching := threading.Thread(target=copy_context().run, args=[Watcher(api, 10, print).run])).start()
    try:
        soon(lambda: "and every record with it" in str(prefect.events("sweep.refused")))
        assert not prefect.events("cluster.delete-requested", cluster.target)
    finally:
        api.ctx.stop("the test is over")
        watching.join()
