"""Why each thing is kept: the signs and choices, closed over every way in which deleting one thing harms another."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping

from kube_teardown.clusters import notes
from kube_teardown.keeping import storage
from kube_teardown.keeping.scene import Scene
from kube_teardown.keeping.storage import Servers
from kube_teardown.kube import core
from kube_teardown.kube.core import SERVICES, Claim, Entrance, Pod, Route, Volume, Workload
from kube_teardown.kube.objects import Object
from kube_teardown.kube.openshift import RegistryConfig

GROUP_FINALIZER = "group.ingress.k8s.aws/"
GROUP_NAME = "alb.ingress.kubernetes.io/group.name"
CLAIM_TEMPLATE = "a template of claims"
MULTI_CLUSTER = (
    "service.beta.kubernetes.io/aws-load-balancer-multi-cluster-target-group",
    "alb.ingress.kubernetes.io/multi-cluster-target-group",
)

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
    def __init__(self, scene: Scene, servers: Servers):
        self._scene, self._servers = scene, servers
        self._within: dict[tuple[str, str], list[Object]] = defaultdict(list)
        """What a sign on an owner, a namespace or a class reaches."""
        self._sharing: dict[str, list[Object]] = defaultdict(list)
        """What stands for one disk or one load balancer."""
        self._followed: set[str] = set()
        """Keys of `_sharing`. Thousands of Ingresses may have one address, and once is enough to reach them all."""
        self._volumes: dict[str, list[Volume]] = defaultdict(list)
        for obj in scene.objects.values():
            for key in _parents(obj):
                self._within[key].append(obj)
        sharers: list[Entrance | Volume] = [*scene.entrances, *scene.volumes]
        for each in sharers:
            for shared in _shared_by(each):
                self._sharing[shared].append(each)
        for volume in scene.volumes:
            if claim := scene.claim_of(volume):
                self._volumes[claim.uid].append(volume)

    def chosen(
        self, signed: Iterable[Object], steps: Iterable[str], spared: Mapping[str, str], left: Links, way: Way
    ) -> Reasons:
        """What the user chose to keep, what another cluster shares, and all that these need.

        `spared` has the cloud's reasons, by disk or address. `left` is what the record says was kept before.
        """
        scene = self._scene
        seeds: list[tuple[Object, str]] = []
        for step in steps:
            members = [*scene.claims, *scene.volumes] if step == "volumes" else scene.entrances
            seeds += ((obj, f"{step.replace('-', ' ')} are kept in this teardown") for obj in members)
        signs = [(obj, f"{obj} has {sign}") for obj in signed if (sign := notes.keep_sign(obj))]
        for uid, reason in spread(signs, self._reached, way).items():
            obj = scene.objects[uid]
            own = "the claim" if isinstance(obj, Claim) else "it"
            seeds.append((obj, f"{own} has {sign}" if (sign := notes.keep_sign(obj)) else reason))
        for entrance in scene.entrances:
            if key := next((key for key in MULTI_CLUSTER if entrance.annotations.get(key) == "true"), None):
                seeds.append((entrance, f"other clusters may serve through its target groups ({key})"))
        seeds += ((obj, reason) for shared, reason in spared.items() for obj in self._sharing.get(shared, ()))
        self._followed.clear()
        chosen = spread(seeds, self._needed, way)
        return spread((link for link in left if link[0].uid not in chosen), self._needed, way) | chosen

    def retained(self) -> Reasons:
        """The volumes whose disks stay though their claims may go."""
        classes = self._scene.storage_classes
        reusing = {each.name for each in classes if each.parameters.get("reuseAccessPoint") == "true"}
        seeds = []
        for volume in self._scene.volumes:
            if not volume.provisioner:
                seeds.append((volume, "no provisioner made it"))
            elif (policy := volume.spec.persistent_volume_reclaim_policy) != "Delete":
                seeds.append((volume, f"its reclaim policy is {policy}"))
            elif volume.spec.storage_class_name in reusing:
                seeds.append((volume, "another cluster may use its access point (its class has reuseAccessPoint)"))
        self._followed.clear()
        return spread(seeds, self._disks_under)

    def _reached(self, obj: Object, reason: str) -> Iterator[tuple[Object, str]]:
        """Where a sign on this object counts too."""
        scene = self._scene
        reached = [*self._within.get(("", obj.uid), ()), *self._within.get((obj.type.name, obj.name), ())]
        if isinstance(obj, Pod):
            reached += scene.claims_of(obj)
        elif isinstance(obj, Workload):
            reached += filter(None, (scene.claims_by_name.get((obj.namespace, name)) for name in obj.claims))
            for stem in obj.claim_stems:
                reached += self._within.get((CLAIM_TEMPLATE, f"{obj.namespace}/{stem}"), ())
        elif isinstance(obj, Route):
            for ref in obj.spec.parent_refs:
                reached += self._within.get((ref.kind or "Gateway", f"{ref.namespace or obj.namespace}/{ref.name}"), ())
        return ((each, reason) for each in reached)

    def _needed(self, obj: Object, reason: str) -> Iterator[tuple[Object, str]]:
        """What this kept object would not outlast."""
        scene = self._scene
        if isinstance(obj, Claim):
            yield from ((volume, reason) for volume in self._volumes.get(obj.uid, ()))
        elif isinstance(obj, Volume):
            if claim := scene.claim_of(obj):
                yield claim, f"its volume has {sign}" if (sign := notes.keep_sign(obj)) else reason
            yield from self._sharers(obj, "disk")
            yield from ((each, f"it holds the data of {obj}, which is kept") for each in self._claims_under(obj))
        elif isinstance(obj, Entrance):
            yield from self._sharers(obj, "load balancer")
            yield from self._relatives(obj)
        elif isinstance(obj, RegistryConfig) and obj.claim and (claim := scene.claims_by_name.get(obj.claim)):
            yield claim, f"it holds the images of {obj}, which is kept"

    def _relatives(self, entrance: Entrance) -> Iterator[tuple[Object, str]]:
        """A Gateway may have its load balancer through a Service, which its controller deletes with it."""
        if entrance.type is SERVICES:
            owners = (self._scene.objects.get(ref.uid) for ref in entrance.metadata.owner_references)
            makers = (owner for owner in owners if isinstance(owner, Entrance) and owner.type is not SERVICES)
            yield from ((owner, "it owns a Service that is kept") for owner in makers)
        for owned in self._within.get(("", entrance.uid), ()):
            if owned.type is SERVICES:
                yield owned, f"it is the load balancer of {entrance}, which is kept"

    def _disks_under(self, volume: Object, _: str) -> Iterator[tuple[Object, str]]:
        assert isinstance(volume, Volume)
        yield from self._sharers(volume, "disk")
        for claim in self._claims_under(volume):
            yield from ((each, f"it holds the data of {volume}, which is kept") for each in self._volumes[claim.uid])

    def _claims_under(self, volume: Volume) -> Iterator[Claim]:
        return (claim for pod in self._servers.pods(volume) for claim in self._scene.claims_of(pod))

    def _sharers(self, obj: Entrance | Volume, what: str) -> Iterator[tuple[Object, str]]:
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
    if isinstance(obj, Entrance):
        yield (
            core.INGRESS_CLASSES.name,
            obj.spec.ingress_class_name or obj.annotations.get("kubernetes.io/ingress.class", ""),
        )
        yield core.GATEWAY_CLASSES.name, obj.spec.gateway_class_name
        yield obj.type.name, f"{obj.namespace}/{obj.name}"


def _shared_by(obj: Entrance | Volume) -> set[str]:
    """An Ingress group has one load balancer, which its controller may replace when a member goes."""
    if isinstance(obj, Volume):
        return {storage.disk_key(obj)} - {""}
    groups = [name for name in obj.finalizers if name.startswith(GROUP_FINALIZER)]
    groups += [GROUP_FINALIZER + obj.annotations[GROUP_NAME]] if obj.annotations.get(GROUP_NAME) else []
    return {*groups, *(address.lower() for address in obj.addresses)}
