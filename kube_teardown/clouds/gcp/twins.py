"""Looks for a twin: a cluster restored from this one's etcd, which has the same UIDs and names the same resources.

Nothing in the cloud says which of the two a resource is for, and this cluster's own controllers delete what both
name. So a twin must be found before the first delete. Only the machines behind an endpoint group give it away.
"""

from concurrent.futures import ThreadPoolExecutor

from kube_teardown.clouds.gcp import inventory, kinds, paths
from kube_teardown.clouds.gcp.client import Client
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.resources import Inventory
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError, RefusedError, TransientError

UNSEEN = "in Google Cloud, whether a cluster restored from this one's etcd shares its load balancers and disks"


def refuse_if_one_shows(client: Client, found: Inventory, evidence: Evidence) -> list[str]:
    """Returns what it could not check."""
    if not evidence.nodes_were_just_read or (evidence.keep_load_balancers and evidence.keep_volumes):
        return []
    noted = Noted(evidence)
    strangers = {id for id, each in found.items() if each.kind is kinds.INSTANCE and not noted.has_instance(id)}
    zones = set(map(paths.place, strangers))
    ours = (each for each in found.values() if each.is_endpoint_group_of(evidence.cluster_uid))
    groups = sorted(each.id for each in ours if each.size and paths.place(each.id) in zones)
    if groups and evidence.more_marks:
        return [f"{UNSEEN}: not all Nodes are known"]

    def check(group: str) -> str:
        try:
            served = inventory.endpoints(client, group)
        except (BlockedError, TransientError) as error:  # The inventory still says what must be spared.
            return f"{UNSEEN}: {error}"
        if served & strangers:
            raise RefusedError(_why(group, min(served & strangers)))
        return ""

    with ThreadPoolExecutor(inventory.LISTS_AT_ONCE) as pool:
        return [line for line in pool.map(check, groups) if line][:1]


def _why(group: str, stranger: str) -> str:
    return (
        f"{group} has this cluster's UID, but serves {stranger}, which is not one of its Nodes. "
        "A cluster that was restored from this one's etcd would lose its load balancers and disks too. "
        "If there is one, --keep-load-balancers with --keep-volumes spares those. It may also share the image "
        "registry's storage, cloud users and machines, so check the plan for them. "
        "If there is none, take that instance out of the group."
    )
