"""A Kubermatic Cluster on Azure. Its security group and its route table are in its own resource group."""

from collections.abc import Collection

from kube_teardown.clouds.kubermatic import Entry, Translation


def _settings(entry: Entry) -> dict[str, object]:
    fields = {"resourceGroup": "resourceGroup", "subscriptionId": "subscriptionID"}
    return {ours: entry[theirs] for ours, theirs in fields.items() if entry.get(theirs)}


def _doomed_groups(entry: Entry, finalizers: Collection[str]) -> frozenset[str]:
    """Kubermatic adds that finalizer only for a group that it made."""
    is_doomed = any(name.endswith("/cleanup-azure-resource-group") for name in finalizers)
    return frozenset([entry["resourceGroup"]] if is_doomed and entry.get("resourceGroup") else [])


TRANSLATION = Translation(
    ("azure.identity", "azure.mgmt.core"),
    ("tenantID", "subscriptionID", "clientID", "clientSecret"),
    _settings,
    _doomed_groups,
)
