from hypothesis import given
from hypothesis import strategies as st

from kube_teardown.targets import notes
from kube_teardown.targets.notes import OVERFLOW, Note
from tests.support.direct import run_directly
from tests.support.order import assert_order
from tests.support.seen import disk_of, left


@given(st.lists(st.sets(st.text("ab-é", min_size=1, max_size=12), max_size=8), max_size=6))
def test_a_note_only_grows_stays_in_its_limit_and_says_when_it_is_incomplete(batches):
    note, annotations = Note("key", limit=60), {}
    for batch in batches:
        before = note.read(annotations)
        annotations = {"key": note.extended(annotations, batch)}
        after = note.read(annotations)
        assert before <= after <= before | batch | {OVERFLOW}
        assert batch <= after or OVERFLOW in after
        assert len(annotations["key"].encode()) <= note.limit + 2


def test_all_notes_together_leave_room_in_the_annotations():
    ours = [note for note in vars(notes).values() if isinstance(note, Note)] + [notes.silent_load_balancers("")]
    assert sum(note.limit for note in ours if note.key not in {each.lends_to for each in ours}) < 238 * 1024


def test_a_half_finished_teardown_in_format_1_is_finished_as_it_was_meant(sandbox):
    """Spelt out, so that renaming a finalizer or an annotation fails here."""
    cluster = sandbox.cluster("ci-1", aws=True)
    cluster.add_machines(1)
    cluster.add_load_balancer("shop/web")
    cluster.add_claim("shop/ledger", retain=True)
    kept, doomed = disk_of(cluster, "shop/ledger"), cluster.cloud.create("disk", "doomed")
    stays = sorted([kept, *left(cluster, "load-balancer")])
    stored = {
        "format": "1",
        "workload-uid": cluster.workload.get("Namespace", "kube-system")["metadata"]["uid"],
        "kept-steps": "load-balancers",
        "network": cluster.cloud.vpc_id,
        "doomed-disks": f"{doomed}\n{kept}",
        "kept-disks": kept,
        "not-checked": "DNS records for a.example.com",
    }
    owed = ("load-balancers", "nodes", "cloud", "control-plane", "credentials")
    metadata = {
        "annotations": {f"kube-teardown.dev/{key}": value for key, value in stored.items()},
        "finalizers": [f"kube-teardown.dev/{step}" for step in owed],
    }
    cluster.patch_record({"metadata": metadata})
    cluster.delete_record()

    report = run_directly(cluster)

    assert (report.outcome, left(cluster)) == ("deleted", stays)
    assert "DNS records for a.example.com" in report.not_checked
    assert_order(cluster, kept=["load-balancers", "volumes"])


def test_more_kept_disks_than_fit_into_the_record_keeps_them_all(sandbox):
    cluster = sandbox.cluster("ci-1", aws=True)
    orphan = cluster.cloud.create("disk", "perhaps kept")
    cluster.patch_record({"metadata": {"annotations": {notes.KEPT_DISKS.key: f"{OVERFLOW}\nvol-1"}}})
    assert (run_directly(cluster, delete_orphan_disks=True).outcome, left(cluster)) == ("deleted", [orphan])
