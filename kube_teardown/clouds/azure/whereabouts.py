"""Works out a cluster's subscription and resource group from its Nodes' provider IDs."""

from collections import Counter

from kube_teardown.clouds.azure import ids
from kube_teardown.clouds.sighting import Sighting, UnplacedError
from kube_teardown.spec import AzureSpec


def settings_in(seen: Sighting) -> AzureSpec:
    """The group is that of most Nodes. The others are searched too, since the marks name them."""
    if not (machines := ids.machines(node.spec.provider_id for node in seen.nodes)):
        raise UnplacedError("no Node's provider ID names a virtual machine in Azure")
    if others := seen.expected.keys() - {"subscriptionId", "resourceGroup"}:
        raise UnplacedError(f"its Nodes run on Azure, which has no setting {min(others)}")
    subscription = seen.only("subscriptionId", "subscription", set(map(ids.subscription, machines)))
    ((group, _),) = Counter(sorted(map(ids.group, machines))).most_common(1)
    return AzureSpec(resource_group=group, subscription_id=subscription)
