"""A record that the release stored, whole or half-finished, means the same today."""

from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.standins import nodes
from tests.release import fixtures, reading, replaying

WITH_A_RECORD = [name for name in fixtures.RECORDS if "record" in fixtures.stored(name)]


def test_each_record_opens_with_the_same_pending_steps_choices_notes_and_lease(sandbox, subtests):
    """One after another in one sandbox, since emptying that costs more than a record does."""
    assert WITH_A_RECORD
    for name in WITH_A_RECORD:
        with subtests.test(name):
            cluster = replaying.cluster_for(sandbox, name, aws=False)
            state = replaying.restore_record(cluster, name)
            try:
                assert reading.opened(cluster) == state["read_as"]
                if "status" in state:
                    assert_it_stands_as_it_did(reading.status(cluster), state["status"])
            finally:
                replaying.remove_record(cluster, state)


def assert_it_stands_as_it_did(status, released):
    # What blocked the release is not in this cluster.
    assert status["outcome"] == released["outcome"].replace("blocked", "in-progress"), status["message"]
    skipped = {step for step in reading.GATED_STEPS if status["steps"][step]["state"] == "skipped"}
    assert skipped == set(released["skipped"]) & set(reading.GATED_STEPS)


def test_the_nodes_and_the_doubts_that_it_noted_are_still_reported(sandbox):
    cluster = replaying.cluster_for(sandbox, "managed-at-nodes")
    noted = replaying.restore_record(cluster, "managed-at-nodes")["read_as"]["notes"]
    (same, _, provider_id, _), (replaced, *_) = map(str.split, noted["kube-teardown.dev/nodes"])
    cluster.workload.create(nodes.new_node(same, provider_id))
    cluster.workload.create(nodes.new_node(replaced, "aws:///eu-central-1a/i-another"))

    status = reading.status(cluster)

    assert [row["name"] for row in status["steps"]["nodes"]["resources"] if row["action"] != "keep"] == [same]
    assert set(noted["kube-teardown.dev/not-checked"]) <= set(status["not_checked"])


def test_the_fence_that_it_left_carries_its_choice_to_a_new_teardown(sandbox):
    cluster = replaying.cluster_for(sandbox, "context-finished")
    cluster.workload.create(manifests.claim("shop/data"))
    for part in fixtures.stored("context-finished")["fence"]:
        cluster.workload.apply(part)

    rows = reading.status(cluster)["steps"]["volumes"]["resources"]

    assert [row["action"] for row in rows if row["kind"] == "PersistentVolumeClaim"] == ["keep"]
