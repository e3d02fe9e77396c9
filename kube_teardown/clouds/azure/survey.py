"""One look at Azure: where to look, whether that is the right place, and which machines are the cluster's."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from kube_teardown.clouds.azure import ids, kinds
from kube_teardown.clouds.azure.inventory import Inventory, Places
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.marks import Marks
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import RefusedError
from kube_teardown.spec import AzureSpec

_SUBNETS = ("ipConfigurations", "properties", "subnet", "id")


class Survey:
    def __init__(self, take: Callable[[Places], Inventory], settings: AzureSpec, subscription: str, evidence: Evidence):
        """Refuses where the evidence shows another place: an inventory of that would be empty, and read as success."""
        self.evidence, self.subscription, self.marks = evidence, subscription, Marks(evidence.marks)
        self.own_group = settings.resource_group.lower()
        self._given_groups = [self.own_group, *(name.lower() for name in settings.other_resource_groups)]
        nodes = evidence.nodes | evidence.all_nodes | evidence.control_plane
        self.named_machines = ids.machines(nodes | evidence.machines | evidence.ending_with_control_plane)
        self._refuse_if_elsewhere()
        self.node_groups = self.marks.node_groups | set(map(ids.group, self.named_machines))
        self._scale_sets = self.marks.scale_sets | set(filter(None, map(_scale_set, self.named_machines)))
        self.found = take(self._places())
        self._refuse_if_missing()

    def is_ours(self, machine: str) -> bool:
        """A scale set serves one cluster, so its newer instances are ours too."""
        if ids.subscription(machine) != self.subscription:
            return False
        return machine in self.named_machines or self.marks.is_node(machine) or _scale_set(machine) in self._scale_sets

    @cached_property
    def machines(self) -> dict[str, Resource]:
        """Those of the cluster that exist."""
        return {each.id: each for each in self.found.of(kinds.MACHINE, kinds.INSTANCE) if self.is_ours(each.id)}

    @cached_property
    def network(self) -> str | None:
        counts = Counter(sorted(each for machine in self.machines.values() for each in self._networks_of(machine)))
        return self.evidence.network or next((network for network, _ in counts.most_common(1)), None)

    def machine_behind(self, id: str) -> str:
        """The machine of an interface, or of one of its addresses. Empty if it has none that we can see."""
        if ids.scale_set(id):
            return "/".join(id.split("/")[:11])
        interface = self.found.by_id.get(ids.top(id))
        return interface.text("virtualMachine", "id") if interface else ""

    def networks_under(self, resource: Resource) -> set[str]:
        """The networks in which a security group or a route table applies. Empty text is one that we cannot see."""
        found = set(map(ids.top, resource.texts("subnets", "id")))
        for id in resource.texts("networkInterfaces", "id"):
            holder = self.found.by_id.get(self.machine_behind(id) if ids.scale_set(id) else id)
            found |= (holder and self._networks_of(holder)) or {""}
        return found

    @cached_property
    def machine_at(self) -> dict[str, str]:
        """The machines in the cluster's network, by private address. A scale set's instances are not among them."""
        interfaces = (each for each in self.found.of(kinds.INTERFACE) if self.network in self._networks_of(each))
        return {
            address: machine
            for each in interfaces
            if (machine := each.text("virtualMachine", "id"))
            for address in each.texts("ipConfigurations", "properties", "privateIPAddress")
        }

    def _networks_of(self, resource: Resource) -> set[str]:
        """For a machine or an interface."""
        attached = map(self.found.by_id.get, resource.texts("networkProfile", "networkInterfaces", "id"))
        subnets = [subnet for each in (resource, *attached) if each for subnet in each.texts(*_SUBNETS)]
        subnets += resource.texts(
            "networkProfileConfiguration", "networkInterfaceConfigurations", "properties", *_SUBNETS
        )
        return set(map(ids.top, subnets))

    def _places(self) -> Places:
        evidence = self.evidence
        doomed, others = ids.disks(evidence.doomed_disks), {*ids.disks(evidence.kept_disks), evidence.network or ""}
        needed, hinted = ({ids.group(id) for id in each if self.is_here(id)} for each in (doomed, others))
        hinted |= self.marks.hinted_groups | {name.lower() for name in evidence.doomed_groups}
        groups = [*self._given_groups, *sorted(self.node_groups | needed)]
        return Places(self.subscription, groups, hinted, self._scale_sets)

    def is_here(self, id: str) -> bool:
        return ids.subscription(id) == self.subscription

    def _refuse_if_elsewhere(self) -> None:
        if (running := self.evidence.running) and not ids.machines(running):
            raise RefusedError(
                f"The cluster's Ready Nodes, such as {min(running)}, are not on Azure. Check spec.cloud."
            )
        if others := sorted(id for id in self.named_machines if not self.is_here(id)):
            raise RefusedError(
                f"The cluster's machines, such as {others[0]}, are not in the Azure subscription {self.subscription}. "
                "Check subscriptionId and the credentials."
            )

    def _refuse_if_missing(self) -> None:
        evidence, where = self.evidence, f"the Azure subscription {self.subscription}"
        # These were in this subscription, so they have been deleted since.
        seen = {*self.node_groups, ids.group(evidence.network or "")}
        if missing := [name for name in self._given_groups if name in self.found.missing_groups - seen]:
            raise RefusedError(
                f"There is no resource group {missing[0]} in {where}. Check the group, the subscription and the "
                "credentials. If the group has been deleted, take it out of the record's spec.cloud."
            )
        if (running := ids.machines(evidence.running)) and running.isdisjoint(self.found.by_id):
            raise RefusedError(
                f"The cluster's Ready Nodes, such as {min(running)}, are not in {where}. Check the credentials."
            )


def _scale_set(machine: str) -> tuple[str, str] | None:
    found = ids.scale_set(machine)
    return (ids.group(found), found.rpartition("/")[2]) if found else None
