"""All that bears on what is kept in a workload cluster: what we may delete, what may carry a sign, and their owners."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kube_teardown import controllers
from kube_teardown.keeping.externals import EVERY_CUSTOM_KIND, Externals
from kube_teardown.kube import core
from kube_teardown.kube.core import Claim, Exposed, Pod, Snapshot, StorageClass, Volume, Workload
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.errors import AdmissionError, ApiError, ForbiddenError, UnavailableError
from kube_teardown.kube.objects import Kind, Object, Reference, T
from kube_teardown.kube.openshift import CREDENTIALS_REQUESTS, REGISTRY_CONFIGS, CredentialsRequest, RegistryConfig
from kube_teardown.kube.view import View
from kube_teardown.operators.operator import External
from kube_teardown.targets import notes, signs
from kube_teardown.targets.cluster import Cluster

CHECK = "keep and protect, and owners, on some kinds"
ONLY_SIGNS: tuple[Kind[Any], ...] = (core.INGRESS_CLASSES, core.GATEWAY_CLASSES, core.CONFIG_MAPS, *core.ROUTES)
"""Kinds of which only the objects with a sign matter."""


@dataclass
class Contents:
    exposed: list[Exposed]
    """Ingresses, Gateways, and the Services that hold a load balancer."""
    claims: list[Claim]
    volumes: list[Volume]
    pods: list[Pod]
    """Those that use a claim or have a sign."""
    snapshots: list[Snapshot]
    configs: list[RegistryConfig]
    requests: list[CredentialsRequest]
    workloads: list[Workload]
    """Every StatefulSet, and the others that have a sign."""
    storage_classes: list[StorageClass]
    namespaces: dict[str, Object]
    services: list[Exposed]
    """Of any type."""
    externals: dict[str, External] = field(default_factory=dict)
    """By UID: the objects that stand for something outside the cluster."""
    unsurveyed: dict[Kind[Any], ApiError] = field(default_factory=dict)
    """The custom kinds that could not be read, and that we may be asked to delete."""
    objects: dict[str, Object] = field(default_factory=dict)
    """By UID: all of the above, whatever else has a sign, and the owners of these."""
    unread: set[str] = field(default_factory=set)
    """The UIDs of owners that could not be read."""

    @cached_property
    def claims_by_name(self) -> dict[tuple[str, str], Claim]:
        return {(claim.namespace, claim.name): claim for claim in self.claims}

    @property
    def deletable(self) -> tuple[Object, ...]:
        """What the steps delete themselves, unless it is kept. Pods go only for their claims' sake."""
        operators = (each.obj for each in self.externals.values() if each.operator.deletes)
        return (*self.exposed, *self.claims, *self.configs, *self.requests, *operators)

    def claims_of(self, pod: Pod) -> list[Claim]:
        return [claim for name in pod.claims if (claim := self.claims_by_name.get((pod.namespace, name)))]

    def claim_of(self, volume: Volume) -> Claim | None:
        """The volume's claim, if it exists. A volume that was bound by hand names its claim without a UID."""
        ref = volume.spec.claim_ref
        claim = self.claims_by_name.get((ref.namespace, ref.name)) if ref else None
        return claim if claim and volume.claim_uid in ("", claim.uid) else None

    def is_going(self, obj: Object) -> bool:
        namespace = self.namespaces.get(obj.namespace)
        return obj.terminating or bool(namespace and namespace.terminating)


class Reader:
    """Reads scenes through one view, which keeps them current."""

    def __init__(self, cluster: Cluster):
        self.view, self._cluster = View(), cluster
        self.denied: dict[Kind[Any], ForbiddenError] = {}
        self._lost: set[Kind[Any]] = set()
        self._lost_groups: set[str] = set()
        self._last: dict[tuple[Kind[Any], object], list[Any]] = {}
        self._kinds: dict[tuple[str, str], Kind[Object] | None] = {}
        self.externals = Externals(cluster, self.view)

    def renew(self, kinds: Collection[Kind[Any]]) -> None:
        if EVERY_CUSTOM_KIND in kinds:
            self.externals.renew()
        for kind in kinds:
            self.denied.pop(kind, None)
            self.view.relist(kind)

    def read(self) -> Contents:
        services = self._list(core.SERVICES)
        exposed = [
            *filter(controllers.holds_load_balancer, services),
            *self._list(core.INGRESSES),
            *self._list(core.GATEWAYS),
        ]
        workloads = self._aside(core.STATEFUL_SETS)
        for kind in core.OTHER_WORKLOADS:
            if self._aside(kind.metadata_only, signs.is_signed):
                workloads += self._aside(kind, signs.is_signed)
        contents = Contents(
            exposed,
            # Claims first: the volume of one that goes in between is then still seen.
            self._list(core.CLAIMS),
            self._list(core.VOLUMES),
            self._list(core.PODS, _holds_something),
            self._list(core.SNAPSHOTS),
            self._list(REGISTRY_CONFIGS),
            self._list(CREDENTIALS_REQUESTS),
            workloads,
            self._aside(core.STORAGE_CLASSES),
            {namespace.name: namespace for namespace in self._aside(core.NAMESPACES)},
            services,
        )
        objects: list[Object] = [
            *filter(signs.is_signed, services),
            *exposed,
            *contents.claims,
            *contents.volumes,
            *contents.pods,
            *contents.snapshots,
        ]
        objects += [
            *contents.configs,
            *contents.requests,
            *workloads,
            *contents.storage_classes,
            *contents.namespaces.values(),
        ]
        objects += [obj for kind in ONLY_SIGNS for obj in self._aside(kind, signs.is_signed)]
        objects += self._routes_in_kept_namespaces(contents)
        contents.objects = {obj.uid: obj for obj in objects}
        plain = (each for each in services if each.finalizers and not controllers.holds_load_balancer(each))
        contents.externals, contents.unsurveyed = self.externals.read(contents.namespaces, plain)
        signed = [obj for obj in self.externals.signed if obj.uid not in contents.objects]
        contents.objects |= {obj.uid: obj for obj in (*signed, *(each.obj for each in contents.externals.values()))}
        self._add_owners(contents, objects)
        # What we only name must not hold up a teardown because its owner cannot be read.
        deletes = self._cluster.deletes_external_resources
        owned = [each.obj for each in contents.externals.values() if each.operator.deletes or deletes]
        self._add_owners(contents, [*owned, *signed], is_optional=not deletes)
        return contents

    def _routes_in_kept_namespaces(self, contents: Contents) -> list[Object]:
        kept = {name for name, namespace in contents.namespaces.items() if signs.keep_sign(namespace)}
        if not (kept and any(each.type is core.GATEWAYS for each in contents.exposed)):
            return []
        return [route for kind in core.ROUTES for route in self._aside(kind) if route.namespace in kept]

    def _add_owners(self, contents: Contents, owned: list[Object], is_optional: bool = False) -> None:
        listed: dict[Kind[Object], dict[str, Object]] = {}
        refs = [ref for obj in owned for ref in obj.metadata.owner_references]
        while refs:
            if (ref := refs.pop()).uid in contents.objects:
                continue
            if not (kind := self._kind_of(ref, is_optional)):
                contents.unread |= {ref.uid} if ref.group in self._lost_groups else set()
                continue
            if kind not in listed:
                listed[kind] = {obj.uid: obj for obj in self._aside(kind, is_optional=is_optional)}
            if owner := listed[kind].get(ref.uid):
                contents.objects[ref.uid] = owner
                refs += owner.metadata.owner_references
            elif kind in self.denied or kind in self._lost:
                contents.unread.add(ref.uid)

    def _kind_of(self, ref: Reference, is_optional: bool) -> Kind[Object] | None:
        if (key := (ref.group, ref.kind)) not in self._kinds:
            try:
                self._kinds[key] = find_kind(self._cluster.workload, *key)
            except UnavailableError as error:
                self._do_without(ref.group, ref.kind, error, is_optional)
                self._kinds[key] = None
                self._lost_groups.add(ref.group)
        return self._kinds[key]

    def _list(self, kind: Kind[T], where: Callable[[T], object] | None = None) -> list[T]:
        """What was last seen of it, if it may not be read."""
        if kind not in self.denied and kind not in self._lost:
            with self._cluster.if_permitted(CHECK, "list and watch", kind):
                try:
                    self._last[kind, where] = self.view.list(self._cluster.workload, kind, where=where)
                except ForbiddenError as error:
                    self.denied[kind] = error
                    raise
        return list(self._last.get((kind, where), ()))

    def _aside(self, kind: Kind[T], where: Callable[[T], object] | None = None, is_optional: bool = False) -> list[T]:
        """Lists a kind that no step deletes, and does without it if its server may have been deleted by us."""
        try:
            return self._list(kind, where)
        except (AdmissionError, UnavailableError) as error:
            self._do_without(kind.group, kind.resource, error, is_optional)
            self._lost.add(kind)
            return self._list(kind, where)

    def _do_without(self, group: str, what: str, error: ApiError, is_optional: bool) -> None:
        """Raises the error, unless that kind's server may have run in a pod that we deleted."""
        record = self._cluster.record
        if group in ("", "apps") or not (
            is_optional or record.has_begun("volumes") or self._cluster.options.defer_vetoes
        ):
            raise error
        record.remember({notes.NOT_CHECKED: [f"keep and protect on {what}, from now on: {error}"]})


def _holds_something(pod: Pod) -> bool:
    return core.uses_claims(pod) or signs.is_signed(pod)
