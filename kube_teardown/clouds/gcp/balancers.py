"""Whose a load balancer's parts are. It makes no call.

A Service's UID and that of `kube-system` prove. So does the cluster's ID, but a restored backup copies that into
another cluster, so it counts only for what serves no other cluster's machines. All else is at most a tie.
"""

from collections.abc import Iterator
from dataclasses import replace

from kube_teardown.clouds.gcp import kinds, links, marks, names
from kube_teardown.clouds.gcp.marks import Noted
from kube_teardown.clouds.gcp.proof import Proof, anothers, tie
from kube_teardown.clouds.gcp.resources import Inventory, Resource
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.resources import Ownership, Role

OBJECT_KEYS = ("kubernetes.io/ingress-name", "networking.gke.io/service-name", "kubernetes.io/service-name")
"""Where a description names the object that the resource was made for."""
GIVEN_BY_USERS = (kinds.ADDRESS, kinds.CERTIFICATE)
YOURS = "if it should go, delete it yourself"


class Balancers:
    def __init__(self, found: Inventory, evidence: Evidence, noted: Noted, network: str | None):
        self._found, self._evidence, self._noted, self._network = found, evidence, noted, network
        self._links = links.stated(found)
        self._uid = uid = evidence.cluster_uid
        self._hash = names.hashed(uid) if uid else None
        self._known = {each.lower() for each in evidence.kept_load_balancers | evidence.doomed_load_balancers}
        titles = [each for each in self._known if "/" in each]
        self._by_suffix = {suffix: title for title in titles for suffix in names.suffixes(uid, title)}
        self._by_old_name = [(title.replace("/", "-"), title) for title in titles]
        self._by_old_name += [(names.certificate_key(title, id), title) for title in titles for id in noted.ids]
        self._parts = [each for each in found.values() if each.kind.role.is_balancing or each.kind is kinds.ADDRESS]
        self._endpoint_groups = {each.name for each in self._parts if each.is_endpoint_group_of(uid)}
        self._gateways = list(self._true_gateways())

    def proofs(self) -> dict[str, Proof]:
        """Leaves out what nothing links to the cluster."""
        found = {each.id: proof for each in self._parts if (proof := self._prove(each))}
        ties = {each.id: why for each in self._parts if each.id not in found and (why := self._tie(each))}
        for id in list(ties):
            ties = dict.fromkeys(self._made_with(self._found[id]), ties[id]) | ties
        found = {id: tie(f"{why}, but no UID that was noted proves it; {YOURS}") for id, why in ties.items()} | found
        used = {each for id, proof in found.items() if not proof.ownership.foreign for each in self._links[id]}
        for each in self._parts:
            is_chosen = each.kind in GIVEN_BY_USERS and not self._noted.chosen.isdisjoint((each.name, each.ip))
            if is_chosen or (each.kind in GIVEN_BY_USERS and each.id in used and each.id not in found):
                found[each.id] = anothers("it is the user's own, which a load balancer was given")
        return found

    def _prove(self, part: Resource) -> Proof | None:
        proof = self._by_service(part) or self._by_cluster_uid(part)
        if not proof and (proof := self._by_what_a_backup_copies(part)) and (sign := self._sign_of_a_copy(part)):
            proof = anothers(f"it is named after this cluster, but {sign}, as when a backup has been restored")
        if proof and proof.holds and (doubt := self._may_be_meant_to_stay(part)):
            return replace(proof, ownership=Ownership(unproven=f"{doubt}; {YOURS}"))
        return proof

    def _may_be_meant_to_stay(self, part: Resource) -> str:
        """Says why the record could lack the choice to keep it."""
        if self._evidence.balancers_are_unseen:
            return "no run noted which load balancers are kept, and what users gave to them"
        if self._evidence.more_marks and part.kind in GIVEN_BY_USERS:
            return "not all that users gave to load balancers fitted into the record"
        return ""

    def _by_service(self, part: Resource) -> Proof | None:
        if not (match := names.OF_A_SERVICE.fullmatch(part.name)) or match[1] not in self._noted.services:
            return None
        seen, kept = self._noted.services[match[1]], self._evidence.kept_load_balancers
        # What is kept under this name may be an Ingress, or a later Service. Then the addresses differ.
        titles = {title for title, ips in seen if not (title in kept and ips and kept.isdisjoint(ips))}
        made_for = frozenset({match[1], *titles})
        pools = (each for each in self._with_parts(part) if each.kind is kinds.TARGET_POOL)
        if stranger := next(filter(None, map(self._only_stranger, pools)), None):
            doubt = f"it has the UID of one of the cluster's Services, but serves only others, such as {stranger}"
            return Proof(made_for, Ownership(unproven=f"{doubt}; {YOURS}"))
        return Proof(made_for)

    def _by_cluster_uid(self, part: Resource) -> Proof | None:
        if (match := names.HASHED.fullmatch(part.name)) and match[1] == self._hash:
            by_name = (self._by_suffix.get(word, "") for word in part.name.split("-"))
            is_shared = "-l4-shared-hc" in part.name
            return Proof(frozenset(filter(None, [*by_name, "" if is_shared else _object_of(part)])))
        if not part.is_endpoint_group_of(self._uid):
            return None
        service = f"{part.said.get('namespace')}/{part.said.get('service-name')}"
        asks = self._noted.has_own_endpoint_groups(service)
        stays = self._evidence.nodes_stay and service not in self._evidence.doomed_load_balancers
        if stays and (asks or self._evidence.more_marks):
            verb = "asks" if asks else "may ask"
            return anothers(f"the Service {service} {verb} for it, and stays with the nodes; delete it after them")
        return Proof(frozenset([service] if asks else ()))

    def _by_what_a_backup_copies(self, part: Resource) -> Proof | None:
        name, ids = part.name, self._noted.ids
        if (match := names.SHARED.fullmatch(name)) and (match[1] or match[2]) in ids:
            return Proof()
        if name.startswith("k8s1-") and name in self._endpoint_groups:
            return Proof() if part.kind in (kinds.BACKEND_SERVICE, kinds.HEALTH_CHECK) else None
        match = names.OF_AN_OLD_INGRESS.fullmatch(name) or names.OLD_CERTIFICATE.fullmatch(name)
        if match and match[2] in ids:
            titles = frozenset(title for key, title in self._by_old_name if key == match[1])
            return Proof(titles) if titles else None
        titles = frozenset(title for title, made in self._gateways if marks.digest(name) in made)
        if titles and not names.OF_GATEWAYS.match(name):
            return tie(f"a Gateway names it, but those of other clusters in its network may share it; {YOURS}")
        return Proof(titles) if titles else None

    def _true_gateways(self) -> Iterator[tuple[str, set[str]]]:
        """Annotations can be copied from another Gateway. Then they name a rule that has another address."""
        rules = [(marks.digest(each.name), each.ip) for each in self._parts if each.kind is kinds.FORWARDING_RULE]
        for title, addresses, made in self._noted.gateways:
            if all(ip in addresses for name, ip in rules if name in made):
                yield title, made

    def _sign_of_a_copy(self, part: Resource) -> str:
        for each in self._with_parts(part):
            if strangers := self._strangers(each):
                return f"it serves {strangers[0]}, which is not known as one of its Nodes"
            if each.kind is kinds.ENDPOINT_GROUP and each.said.get("cluster-uid", self._uid) != self._uid:
                return f"it serves {each.id}, which another cluster made"
            if self._is_in_another_network(each):
                return f"it is in the network {each.network}"
        return ""

    def _tie(self, part: Resource) -> str:
        """Says what leads from the cluster to something that a controller made, if nothing leads elsewhere."""
        if not names.BY_A_CONTROLLER.fullmatch(part.name) or self._is_in_another_network(part):
            return ""
        if (match := names.HASHED.fullmatch(part.name)) and self._hash and match[1] != self._hash:
            return ""
        if self._sign_of_a_copy(part):
            return ""
        parts, ids = self._with_parts(part), self._noted.ids
        may_be_for_ours = _object_of(part) in self._known or not _object_of(part)
        if part.kind is kinds.FORWARDING_RULE and part.ip in self._known and may_be_for_ours:
            return "its load balancer has the address of one of the cluster's Services, Ingresses or Gateways"
        if any(self._noted.has_instance(id) for each in parts for id in each.instances):
            return "its load balancer serves only the cluster's machines"
        if any(id in each.name or each.name.startswith(f"k8s1-{id[:8]}-") for each in parts for id in ids):
            return "its load balancer has a part that is named after the cluster's ID"
        return ""

    def _made_with(self, part: Resource) -> Iterator[str]:
        """The other parts of its load balancer."""
        yield from (each.id for each in self._with_parts(part) if names.BY_A_CONTROLLER.fullmatch(each.name))
        if match := names.OF_A_SERVICE.fullmatch(part.name):
            yield from (each.id for each in self._parts if match[1] in each.name)

    def _with_parts(self, part: Resource) -> list[Resource]:
        return [part, *(self._found[id] for id in sorted(links.below(part.id, self._links)) if id in self._found)]

    def _strangers(self, part: Resource) -> list[str]:
        """Only those that exist: a pool goes on listing an instance that has been deleted."""
        return [id for id in part.instances if id in self._found and not self._noted.has_instance(id)]

    def _only_stranger(self, pool: Resource) -> str:
        """A copy of etcd has even the UIDs."""
        has_ours = any(map(self._noted.has_instance, pool.instances))
        return min(self._strangers(pool), default="") if self._noted.knows_all_nodes and not has_ours else ""

    def _is_in_another_network(self, part: Resource) -> bool:
        return bool(part.network and self._network and part.network != self._network)


def _object_of(part: Resource) -> str:
    return next((part.said[key].lower() for key in OBJECT_KEYS if key in part.said), "")


def made_for(part: Resource, proof: Proof) -> frozenset[str]:
    """The keep policy takes a rule or an address that was made for nothing to be no controller's."""
    is_a_front = part.kind.role in (Role.LOAD_BALANCER, Role.ADDRESS) and not proof.ownership.foreign
    return proof.made_for or frozenset([part.name] if is_a_front else ())
