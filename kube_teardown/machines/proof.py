"""A name in `spec.machines` only selects. Machines outside the cluster go once something else links them to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kube_teardown.errors import RefusedError
from kube_teardown.kube.core import NAMESPACES
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.machines.identity import Machine, NodeIndex
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Notes
from kube_teardown.targets.signs import refuse_if_signed


@dataclass(frozen=True)
class Selection:
    machines: Sequence[Machine]
    alive: Sequence[Object]
    """What of it may be running."""
    home: tuple[Kind[Object], str, str]
    """The kind, name and namespace of the object whose UID `spec.machines.uid` gives."""
    is_linked: bool = False
    """Whether the system has proof of its own, such as the cluster's endpoint."""
    elsewhere: str = ""
    """The other cluster that the Nodes say they belong to."""


def prove(cluster: Cluster, selection: Selection, nodes: NodeIndex) -> Notes:
    """Refuses, or returns what lets a later run know these machines once their Nodes are gone."""
    record, selected = cluster.record, selection.machines
    proof: Notes = {notes.PROVEN_MACHINES: [machine.obj.uid for machine in selected]}
    is_vouched_for = _check_home(cluster, selection)
    known = record.noted(notes.PROVEN_MACHINES) | record.noted(notes.MACHINES)
    if selection.is_linked or any(m.node or m.obj.uid in known or m.provider_id in known for m in selected):
        return proof
    kind, name, _ = selection.home
    if selection.elsewhere and not is_vouched_for:
        raise RefusedError(
            f"{record} selects the machines of {name}, but the cluster's Nodes belong to {selection.elsewhere}; "
            "check spec.machines"
        )
    if is_vouched_for:
        return proof
    if selection.alive:
        cause = (
            "its Nodes do not show them to be its own" if nodes.by_name else "no Node of it is there to vouch for them"
        )
        raise RefusedError(
            f"{record} selects {', '.join(map(str, selection.alive[:3]))}, and {cause}, so they may be another "
            f"cluster's; check spec.machines. If they are this cluster's, set spec.machines.uid to the UID of the "
            f"{kind.name} {name} (`teardown install` adds that field to an older CRD)"
        )
    if record.noted(notes.PROVEN_MACHINES) or record.has_begun("nodes"):
        return {}
    return {notes.NOT_CHECKED: [f"that the {kind.name} {name} is this cluster's: no machine in it is running"]}


def _check_home(cluster: Cluster, selection: Selection) -> bool:
    """Obeys the signs on it and on its namespace. True if the record has its UID."""
    api, (kind, name, namespace) = cluster.management, selection.home
    wanted = cluster.spec.machines.uid if cluster.spec.machines else None
    for each, its_name, its_namespace in ((kind, name, namespace), (NAMESPACES, namespace, "")):
        # On the management cluster's kube-system, a protection is that cluster's own.
        if its_name not in ("", "kube-system"):
            with cluster.if_permitted("protect on the machines' namespace or Cluster", "get", each):
                if obj := api.get(each, its_name, its_namespace):
                    refuse_if_signed(obj)
    if not wanted or not (home := api.get(kind, name, namespace)):
        return False
    if home.uid != wanted:
        raise RefusedError(f"spec.machines.uid of {cluster.record} is not the UID of {home}, which is left alone")
    return True
