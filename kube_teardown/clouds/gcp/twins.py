"""Looks for a twin: a cluster restored from this one's etcd, which has the same UIDs and names the same resources.

Nothing in the cloud says which of the two a resource is for, and this cluster's own controllers delete what both
name. So a twin must be found before the first delete. Only the machines behind an endpoint group give it away.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kube_teardown.clouds.gcp import inventory, kinds, paths
from kube_teardown.clouds.gcp.client import Client
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.resources import Inventory
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BlockedError, RefusedError, TransientError

UNSEEN = "in Google Cloud, whether a cluster restored from this one's etcd shares its load balancers and disks"


def refuse_if_one_shows(client: Client, found: Inventory, evidence: Evidence) -> list[str]:
    """Returns what it could not check. It looks only while Nodes are read anew, so that none passes for a stranger."""
    if not evidence.controllers_at_work or (evidence.keep_load_balancers and evidence.keep_volumes):
        return []
    noted = Noted(evidence)
    strangers = {id for id, each in found.items() if each.kind is kinds.INSTANCE and not noted.has_instance(id)}
    zones = set(map(paths.place, strangers))
    ours = (each for each in found.values() if each.is_endpoint_group_of(evidence.cluster_uid))
    if not (groups := sorted(each.id for each in ours if each.size and paths.place(each.id) in zones)):
        return []
    if not noted.knows_all_nodes:
        return [f"{UNSEEN}: not all Nodes are known"]
    try:
        with ThreadPoolExecutor(inventory.LISTS_AT_ONCE) as pool:
            for group, served in zip(groups, pool.map(partial(inventory.endpoints, client), groups), strict=True):
                if served and served <= strangers:
                    raise RefusedError(_why(group, min(served)))
    except (BlockedError, TransientError) as error:  # The rest of the inventory still says what must be spared.
        return [f"{UNSEEN}: {error}"]
    return []


def _why(group: str, stranger: str) -> str:
    return (
        f"{group} has this cluster's UID, but serves only machines that are not its Nodes, such as {stranger}. "
        "A cluster that was restored from this one's etcd would lose its load balancers and disks too. "
        "If there is one, add --keep-load-balancers and --keep-volumes, and delete by hand what it does not use. "
        "If not, take those endpoints out of the group."
    )
