"""Which format a record gets, and which records are refused."""

import pytest

from kube_teardown.errors import RefusedError
from kube_teardown.targets import formats, notes
from kube_teardown.targets.managed import MANAGED_CLUSTERS, ManagedCluster
from tests.support import operators
from tests.support.direct import run_directly, running, stopped_at
from tests.support.records import FIRST_FINALIZERS
from tests.support.seen import annotate, says
from tests.support.setups import on_aws

FORMAT, STEPS, EXTENSIONS = notes.FORMAT, notes.STEPS.key, notes.EXTENSIONS.key
ALL = "\n".join(sorted(formats.FORMAT_1_STEPS))


def record(annotations, finalizers=()):
    metadata = {"name": "a", "annotations": annotations, "finalizers": finalizers}
    return ManagedCluster.model_validate({"metadata": metadata, "servedAs": MANAGED_CLUSTERS})


@pytest.mark.parametrize(
    ("annotations", "stamp"),
    [
        ({}, {FORMAT: "1"}),
        ({STEPS: ALL}, {FORMAT: "1"}),
        ({STEPS: ALL + "\nbookings"}, {FORMAT: "2"}),
        ({STEPS: ALL, notes.ADDED_STEPS.key: "bookings"}, {FORMAT: "2"}),
        ({STEPS: ALL, EXTENSIONS: "kept-objects"}, {FORMAT: "2"}),
    ],
)
def test_a_record_has_the_lowest_format_that_reads_it_rightly(annotations, stamp):
    assert formats.stamp(annotations) == stamp


@pytest.mark.parametrize(
    ("annotations", "finalizers", "words"),
    [
        ({FORMAT: "3"}, (), "format '3'"),
        ({FORMAT: "2", STEPS: ALL + "\nbookings"}, (), "the step 'bookings'"),
        ({FORMAT: "2", STEPS: ALL, notes.ADDED_STEPS.key: "bookings"}, (), "the step 'bookings'"),
        ({FORMAT: "2"}, ("kube-teardown.dev/bookings",), "the step 'bookings'"),
        ({FORMAT: "2", STEPS: ALL, EXTENSIONS: "kept-objects\nsaved-plan"}, (), "the extension 'saved-plan'"),
    ],
)
def test_what_a_newer_release_wrote_is_refused_by_name(annotations, finalizers, words):
    with pytest.raises(RefusedError, match=f"{words}.*newer kube-teardown"):
        formats.refuse_unknown(record(annotations, finalizers))


def test_a_record_that_only_has_a_newer_releases_finalizers_has_not_begun():
    assert [formats.was_begun(each) for each in ({}, {FORMAT: "2"}, {FORMAT: "1"}, {FORMAT: "2", STEPS: ALL})] == [
        *(False, False, True, True)
    ]


def test_a_record_of_the_first_release_gets_its_steps_and_the_new_one_and_keeps_its_choices(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    stopped_at(cluster, "load-balancer-cleanup", keep_volumes=True)
    as_released = {FORMAT: "1", STEPS: None, notes.FINISHED_STEPS.key: None}
    cluster.patch_record({"metadata": {"annotations": as_released}})

    stopped_at(cluster, "load-balancer-cleanup")
    stored = cluster.record()["metadata"]["annotations"]
    assert (stored[FORMAT], stored[STEPS], stored[notes.KEPT_STEPS.key]) == ("2", ALL, "volumes")
    assert stored[notes.ADDED_STEPS.key] == "external-resources"


def test_a_record_that_the_first_release_registered_and_kubectl_deleted_gets_the_new_step(cluster):
    with operators.running(cluster, ["Queue"]) as them:
        them.add("Queue", "shop/jobs", "arn:jobs")
        cluster.patch_record({"metadata": {"finalizers": FIRST_FINALIZERS}})
        cluster.delete_record()

        report = run_directly(cluster, delete_external_resources=True)

    assert (report.outcome, report.step("external-resources").state, them.outside) == ("deleted", "done", {})
    assert not says(report.not_checked, "finalizer")


def test_a_claim_that_only_the_record_knows_to_be_kept_raises_the_format(cluster):
    cluster.add_load_balancer("shop/web", stuck=True)
    cluster.add_claim("shop/data")
    cluster.add_pod("shop/db", "data")
    annotate(cluster.workload, "Pod", "shop/db", keep="true")

    stopped_at(cluster, "load-balancer-cleanup")

    stored = cluster.record()["metadata"]["annotations"]
    assert (stored[FORMAT], stored[EXTENSIONS]) == ("2", "kept-objects")
    formats.refuse_unknown(record(stored))


def test_a_disk_that_the_cloud_step_must_spare_if_it_was_rescued_raises_the_format(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/data", pod=False)
    cluster.add_load_balancer("shop/web", stuck=True)

    with running(cluster) as run:
        run.until_done("volumes")

    stored = cluster.record()["metadata"]["annotations"]
    assert (stored[FORMAT], stored[EXTENSIONS]) == ("2", "leaked-disks")
