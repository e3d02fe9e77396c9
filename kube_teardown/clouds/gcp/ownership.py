"""Puts one inventory before the keep policy and the order that all clouds share. It makes no call."""

from collections.abc import Iterator
from dataclasses import replace

from kube_teardown.clouds import policy
from kube_teardown.clouds.gcp import balancers, kinds, links, names, paths
from kube_teardown.clouds.gcp.disks import VOLUME_KEY, Disks
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.proof import Proof, tie
from kube_teardown.clouds.gcp.resources import Inventory, Resource
from kube_teardown.clouds.policy import Verdict
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import CloudResource, Role
from kube_teardown.clouds.scope import Scope, by_marks

CLUSTER = "the cluster"
"""Stands for its name, which selects nothing here. No label can have this value."""
NEVER_ENDED = "it is one of the cluster's, and outlives `nodes`; instances are never ended here"


class Judgement:
    def __init__(self, found: Inventory, evidence: Evidence, noted: Noted, project: str, network: str | None):
        self._found, self._evidence, self._noted, self._network = found, evidence, noted, network
        self.disks = Disks(found, evidence, noted, project)
        self.proofs = balancers.Balancers(found, evidence, noted, network).proofs()
        self.proofs |= self.disks.proofs() | dict(self._of_nodes(project))
        needs = links.needs(found, self.proofs, noted.ids)
        self.resources = {id: self._described(each, needs[id]) for id, each in found.items()}
        self.resources |= {id: CloudResource("the resource", id) for id in self._unlisted_users(project)}
        self.scope = self._scope()

    def verdicts(self) -> dict[str, Verdict]:
        order = {kind: turn for turn, kind in enumerate(kinds.KINDS)}
        ids = sorted(self.proofs, key=lambda id: (order[self._found[id].kind], id))
        return {id: verdict for id in ids if (verdict := self._decide(id))}

    def spared(self) -> dict[str, str]:
        """By a disk's name or a load balancer's address, as the objects in the cluster know them.

        It cannot go by proof, since it is asked before the Services and volumes have been noted.
        """
        reasons = {}
        for id, each in self._found.items():
            why = policy.why_spared(self.resources[id])
            if each.kind is kinds.DISK:
                if why := why or (self._evidence.delete_retained and self.disks.why_shared(each)) or None:
                    reasons[each.name] = why
            elif why and each.ip and self._goes_with_its_service(each):
                reasons[each.ip] = why
        return reasons

    def _goes_with_its_service(self, resource: Resource) -> bool:
        is_near = not (resource.network and self._network) or resource.network == self._network
        return is_near and bool(names.BY_A_CONTROLLER.fullmatch(resource.name))

    def _decide(self, id: str) -> Verdict | None:
        if self._found[id].kind is kinds.INSTANCE and id in self.scope.machines and self._evidence.nodes_are_pending:
            return Verdict("wait", "its machine's controller ends it")
        return policy.decide(self.resources[id], self.proofs[id].ownership, self.scope)

    def _of_nodes(self, project: str) -> Iterator[tuple[str, Proof]]:
        """Instances, and their routes."""
        for id, each in self._found.items():
            if each.kind is kinds.INSTANCE and self._noted.has_instance(id):
                yield id, tie(NEVER_ENDED)
            elif each.is_node_route and self._noted.has_node(each.name[-names.UID_LENGTH :]):
                unseen = [hop for hop in each.instances if paths.project(hop) != project]
                yield id, tie(f"it leads to {unseen[0]}, whose project is not looked at") if unseen else Proof()
            elif each.is_node_route and any(map(self._noted.has_instance, each.instances)):
                yield id, tie(f"it leads to one of the cluster's machines, but has no noted UID; {balancers.YOURS}")

    def _described(self, resource: Resource, needs: set[str]) -> CloudResource:
        proof, kind = self.proofs.get(resource.id), resource.kind
        volume = {VOLUME_KEY: resource.said[VOLUME_KEY]} if VOLUME_KEY in resource.said else {}
        return CloudResource(
            kind.name,
            resource.id,
            kind.role,
            name=resource.ip,
            tags={**resource.labels, **volume},
            clusters=frozenset([CLUSTER] if proof else ()),
            made_for=balancers.made_for(resource, proof) if proof else frozenset(),
            by_controller=kind.role.is_balancing,
            attached_to=tuple(id for id in resource.users if not self._is_a_hidden_node(id)),
            uses=tuple(sorted(needs)),
            takes=tuple(resource.takes),
            going=resource.going,
            may_only_stop=kind is kinds.INSTANCE,
            blocks_when_borrowed=kind is kinds.DISK,
        )

    def _is_a_hidden_node(self, id: str) -> bool:
        """No list shows whether it lives, so it is not waited for. If it has a disk, Google refuses the delete."""
        return paths.is_hidden(id) and id not in self._found and self._noted.has_instance(id)

    def _unlisted_users(self, project: str) -> set[str]:
        """Such as a router, or another project's instance. The order would take them for something just deleted."""
        users = {user for id in self.proofs for user in self._found[id].users}
        listable = {id for id in users if paths.project(id) == project and paths.collection(id) in kinds.BY_COLLECTION}
        return {id for id in users - self._found.keys() if id not in listable or paths.is_hidden(id)}

    def _scope(self) -> Scope:
        evidence, disks = self._evidence, self.disks
        linked = [self.resources[id] for id, proof in self.proofs.items() if proof.holds]
        kept = policy.kept_load_balancers(evidence.kept_load_balancers, linked)
        # An Ingress has a rule for HTTP and one for HTTPS. A label on either, or on their address, keeps them all.
        kept |= {each.name for each in linked if each.name and policy.why_spared(each)}
        nodes = frozenset(id for id in self.proofs if self.resources[id].role is Role.INSTANCE)
        workers = nodes - paths.of_instances(evidence.machines)
        scope = by_marks(
            CLUSTER,
            "Google Cloud",
            evidence,
            instances=paths.of_instances,
            disks=disks.maybe_named,
            workers=workers,
            kept_load_balancers=kept,
        )
        return replace(scope, nodes=nodes)
