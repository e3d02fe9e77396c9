"""One listing of a whole region, from which any cluster's part can be picked without another call.

`aws/` and `scan` both work from it, so that they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Iterable

from kube_teardown.clouds.aws import inventory, kinds, ownership, tags
from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.resources import Role


class Survey:
    def __init__(self, aws: Calls):
        self.listed = inventory.of_region(aws)
        """What has just gone is still among them."""
        self.marked: dict[str, list[AwsResource]] = defaultdict(list)
        """What exists and is tagged for a cluster, by that cluster's name."""
        self.living_in: dict[str | None, set[str]] = defaultdict(set)
        """For a VPC: the clusters that have instances in it."""
        self._leads_to: dict[str, list[str]] = defaultdict(list)
        """For a cluster's name, a tag's value or an id: what names it."""
        self._strays: dict[str | None, list[str]] = defaultdict(list)
        """For a VPC: the free interfaces that a network plugin has tagged with no cluster's name."""
        for each in self.listed.values():
            names = ownership.clusters_named(each)
            for name in () if each.gone else names:
                self.marked[name].append(each)
            if kinds.of(each).role is Role.INSTANCE and not each.gone:
                self.living_in[each.vpc] |= names
            references = (*each.uses, *each.serves, each.made_by, each.parent if each.outlived is not None else "")
            for key in filter(None, {*names, *_mentioned(each), *references, each.eks_cluster}):
                self._leads_to[key].append(each.id)
            if each.made_by and not (names or each.attached_to):
                self._strays[each.vpc].append(each.id)

    def about(self, name: str) -> Inventory:
        """Returns what may concern the cluster, and whatever holds on to that."""
        ids = set(self._leads_to.get(name, ()))
        ids |= self._naming(ids)
        ids |= {id for vpc in {self.listed[id].vpc for id in ids} for id in self._strays.get(vpc, ())}
        new = ids
        while new:
            holders = (id for each in new for id in (*self.listed[each].attached_to, self.listed[each].made_by))
            new = {id for id in holders if id in self.listed} - ids
            ids |= new
        return inventory.in_order(self.listed[id] for id in ids)

    def _naming(self, ids: Iterable[str]) -> set[str]:
        return {each for id in ids for each in self._leads_to.get(id, ())}


def _mentioned(resource: AwsResource) -> Iterable[str]:
    """What a tool may have written a cluster's name into. On other kinds, `env=prod` would list half the account."""
    if kinds.of(resource).role in (Role.LOAD_BALANCER, Role.ADDRESS):
        return resource.tags.values()
    return [resource.tags.get(tags.DISCOVERY, "")]
