"""ManagedClusters in the states that a sweep tells apart."""

from kube_teardown.sandbox.objects import is_deleting

STEPS = ["load-balancers", "volumes", "image-registry", "credentials-requests", "nodes", "cloud", "control-plane"]
FIRST_FINALIZERS = [f"kube-teardown.dev/{step}" for step in (*STEPS, "credentials")]
"""Those that the first release gave a record."""
FINALIZERS = [*FIRST_FINALIZERS[:3], "kube-teardown.dev/external-resources", *FIRST_FINALIZERS[3:]]


def adopted(cluster):
    cluster.patch_record({"metadata": {"finalizers": FINALIZERS}})
    return cluster


def deleted_by_hand(cluster):
    adopted(cluster).delete_record()
    return cluster


def expired(cluster):
    """In a second from its creation."""
    cluster.patch_record({"spec": {"ttl": "1s"}})
    return cluster


def has_begun(cluster):
    record = cluster.record()
    return not record or "kube-teardown.dev/steps" in record["metadata"].get("annotations", {})


def is_alive(cluster):
    record = cluster.record()
    return bool(record) and not is_deleting(record) and not has_begun(cluster)


def at_credentials(cluster):
    """Deleted, with only the last step to go and a finalizer that holds it there. Needs no workload."""
    cluster.patch_record({"metadata": {"finalizers": [FINALIZERS[-1], "example.com/hold"]}})
    cluster.delete_record()
    return cluster
