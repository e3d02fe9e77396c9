"""Why each thing is kept: the signs and choices, closed over every way in which deleting one thing harms another."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from kube_teardown import controllers
from kube_teardown.keeping import storage
from kube_teardown.keeping.contents import Contents
from kube_teardown.keeping.storage import Servers
from kube_teardown.keeping.ties import Ties
from kube_teardown.kube import core
from kube_teardown.kube.core import SERVICES, Claim, Exposed, Pod, Route, Volume, Workload
from kube_teardown.kube.objects import Object
from kube_teardown.kube.openshift import RegistryConfig
from kube_teardown.targets import signs

CLAIM_TEMPLATE = "a template of claims"

Reasons = dict[str, str]
"""By UID."""
Links = Iterable[tuple[Object, str]]
Way = Callable[[Object | None, Object], bool]
"""Whether to go from the one to the other. A seed is reached from None."""


def spread(seeds: Links, links: Callable[[Object, str], Links], way: Way = lambda *_: True) -> Reasons:
    """All that the seeds lead to. The nearest reason wins."""
    reasons: Reasons = {}
    queue = deque(link for link in seeds if way(None, link[0]))
    while queue:
        obj, reason = queue.popleft()
        if obj.uid not in reasons:
            reasons[obj.uid] = reason
            queue += (link for link in links(obj, reason) if way(obj, link[0]))
    return reasons


class Closure:
    def __init__(self, contents: Contents, servers: Servers, ties: Ties):
        self._contents, self._servers, self._ties = contents, servers, ties
        self._within: dict[tuple[str, str], list[Object]] = defaultdict(list)
        """What a sign on an owner, a namespace or a class reaches."""
        self._sharing: dict[str, list[Object]] = defaultdict(list)
        """What stands for one disk or one load balancer."""
        self._followed: set[str] = set()
        """Keys of `_sharing`. Thousands of Ingresses may have one address, and once is enough to reach them all."""
        self._volumes: dict[str, list[Volume]] = defaultdict(list)
        for obj in contents.objects.values():
            for key in _parents(obj):
                self._within[key].append(obj)
        sharers: list[Exposed | Volume] = [*contents.exposed, *contents.volumes]
        for each in sharers:
            for shared in _shared_by(each):
                self._sharing[shared].append(each)
        for volume in contents.volumes:
            if claim := contents.claim_of(volume):
                self._volumes[claim.uid].append(volume)

    def chosen(
        self, signed: Iterable[Object], steps: Iterable[str], spared: Mapping[str, str], left: Links, way: Way
    ) -> Reasons:
        """What the user chose to keep, what another cluster shares, and all that these need.

        `spared` has the cloud's reasons, by disk, address or title. `left` is what the record says was kept before.
        """
        contents = self._contents
        seeds: list[tuple[Object, str]] = []
        for step in steps:
            balancing = (each.obj for each in contents.externals.values() if each.is_balancing)
            members = [*contents.claims, *contents.volumes] if step == "volumes" else [*contents.exposed, *balancing]
            seeds += ((obj, f"{step.replace('-', ' ')} are kept in this teardown") for obj in members)
        marked = [(obj, f"{obj} has {sign}") for obj in signed if (sign := signs.keep_sign(obj))]
        for uid, reason in spread(marked, self._reached, way).items():
            obj = contents.objects[uid]
            own = "the claim" if isinstance(obj, Claim) else "it"
            seeds.append((obj, f"{own} has {sign}" if (sign := signs.keep_sign(obj)) else reason))
        for controller in controllers.of_load_balancers():
            seeds += ((each, reason) for each in contents.exposed if (reason := controller.other_clusters(each)))
        seeds += ((obj, reason) for shared, reason in spared.items() for obj in self._sharing.get(shared, ()))
        seeds += ((each, spared[str(each)]) for each in contents.exposed if str(each) in spared)
        seeds += ((each.obj, reason) for id, reason in spared.items() for each in self._ties.with_id(id))
        seeds += ((each.obj, each.chosen) for each in contents.externals.values() if each.chosen)
        self._followed.clear()
        chosen = spread(seeds, self._needed, way)
        return spread((link for link in left if link[0].uid not in chosen), self._needed, way) | chosen

    def retained(self, released: Collection[str] = ()) -> Reasons:
        """The volumes whose disks stay though their claims may go. `Retain` does not count for the `released` UIDs."""
        classes = self._contents.storage_classes
        keys = [driver.sharing_parameter for driver in controllers.disk_drivers()]
        reusing = {each.name: key for each in classes for key in keys if each.parameters.get(key) == "true"}
        seeds = []
        for volume in self._contents.volumes:
            if not volume.provisioner:
                seeds.append((volume, "no provisioner made it"))
            elif (policy := volume.spec.persistent_volume_reclaim_policy) != "Delete" and volume.uid not in released:
                seeds.append((volume, f"its reclaim policy is {policy}"))
            elif key := reusing.get(volume.spec.storage_class_name):
                seeds.append((volume, f"another cluster may use its storage (its class has {key})"))
        self._followed.clear()
        return spread(seeds, self._disks_under)

    def _reached(self, obj: Object, reason: str) -> Iterator[tuple[Object, str]]:
        """Where a sign on this object counts too."""
        contents = self._contents
        reached = [*self._within.get(("", obj.uid), ()), *self._within.get((obj.type.name, obj.name), ())]
        reached += self._ties.reached(obj)
        if isinstance(obj, Pod):
            reached += contents.claims_of(obj)
        elif isinstance(obj, Workload):
            reached += filter(None, (contents.claims_by_name.get((obj.namespace, name)) for name in obj.claims))
            for stem in obj.claim_stems:
                reached += self._within.get((CLAIM_TEMPLATE, f"{obj.namespace}/{stem}"), ())
        elif isinstance(obj, Route):
            for ref in obj.spec.parent_refs:
                reached += self._within.get((ref.kind or "Gateway", f"{ref.namespace or obj.namespace}/{ref.name}"), ())
        return ((each, reason) for each in reached)

    def _needed(self, obj: Object, reason: str) -> Iterator[tuple[Object, str]]:
        """What this kept object would not outlast."""
        contents = self._contents
        yield from self._ties.needed(obj, reason)
        if isinstance(obj, Claim):
            yield from ((volume, reason) for volume in self._volumes.get(obj.uid, ()))
        elif isinstance(obj, Volume):
            if claim := contents.claim_of(obj):
                yield claim, f"its volume has {sign}" if (sign := signs.keep_sign(obj)) else reason
            yield from self._sharers(obj, "disk")
            yield from ((each, f"it holds the data of {obj}, which is kept") for each in self._claims_under(obj))
        elif isinstance(obj, Exposed):
            yield from self._sharers(obj, "load balancer")
            yield from self._relatives(obj)
        elif isinstance(obj, RegistryConfig) and obj.claim and (claim := contents.claims_by_name.get(obj.claim)):
            yield claim, f"it holds the images of {obj}, which is kept"

    def _relatives(self, exposed: Exposed) -> Iterator[tuple[Object, str]]:
        """The Gateway or Ingress that owns a kept Service, and the Services that a kept one owns. They go together."""
        if exposed.type is SERVICES:
            owners = (self._contents.objects.get(ref.uid) for ref in exposed.metadata.owner_references)
            makers = (owner for owner in owners if isinstance(owner, Exposed) and owner.type is not SERVICES)
            yield from ((owner, "it owns a Service that is kept") for owner in makers)
        for owned in self._within.get(("", exposed.uid), ()):
            if owned.type is SERVICES:
                yield owned, f"it is the load balancer of {exposed}, which is kept"

    def _disks_under(self, volume: Object, _: str) -> Iterator[tuple[Object, str]]:
        assert isinstance(volume, Volume)
        yield from self._sharers(volume, "disk")
        for claim in self._claims_under(volume):
            yield from ((each, f"it holds the data of {volume}, which is kept") for each in self._volumes[claim.uid])

    def _claims_under(self, volume: Volume) -> Iterator[Claim]:
        return (claim for pod in self._servers.pods(volume) for claim in self._contents.claims_of(pod))

    def _sharers(self, obj: Exposed | Volume, what: str) -> Iterator[tuple[Object, str]]:
        for shared in _shared_by(obj) - self._followed:
            self._followed.add(shared)
            others = (other for other in self._sharing[shared] if other is not obj)
            yield from ((other, f"it shares its {what} with {obj}, which is kept") for other in others)


def _parents(obj: Object) -> Iterator[tuple[str, str]]:
    """How what may carry a sign leads to it: an owner by UID, and the rest by kind and name."""
    yield from (("", ref.uid) for ref in obj.metadata.owner_references)
    yield "Namespace", obj.namespace
    if isinstance(obj, Claim | Volume):
        yield "StorageClass", obj.spec.storage_class_name
    stem, _, ordinal = obj.name.rpartition("-")
    if isinstance(obj, Claim) and ordinal.isdecimal():
        yield CLAIM_TEMPLATE, f"{obj.namespace}/{stem}"
    if isinstance(obj, Volume) and obj.spec.claim_ref:
        yield "Namespace", obj.spec.claim_ref.namespace
    if isinstance(obj, Exposed):
        yield (
            core.INGRESS_CLASSES.name,
            obj.spec.ingress_class_name or obj.annotations.get("kubernetes.io/ingress.class", ""),
        )
        yield core.GATEWAY_CLASSES.name, obj.spec.gateway_class_name
        yield obj.type.name, f"{obj.namespace}/{obj.name}"


def _shared_by(obj: Exposed | Volume) -> set[str]:
    """Keys that are equal for the objects that stand for one disk or one load balancer."""
    if isinstance(obj, Volume):
        return {storage.disk_key(obj)} - {""}
    groups = (key for controller in controllers.of_load_balancers() for key in controller.groups(obj))
    return {*groups, *(address.lower() for address in obj.addresses)}
