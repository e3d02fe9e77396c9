"""Making in the sandbox the cluster that a recipe describes."""

from contextlib import suppress

from kube_teardown.kube.errors import ConflictError, NotFoundError
from kube_teardown.sandbox import manifests
from kube_teardown.sandbox.objects import dig, key_of, new, reference_to
from kube_teardown.sandbox.standins import csi, load_balancer
from kube_teardown.sandbox.waiting import until
from tests.support import operators
from tests.support.random_clusters.recipe import CLAIM, MANAGED, OPERATED, VOLUME, composite_of, key_in, kind_in
from tests.support.seen import disk_of


class Built:
    def __init__(self, sandbox, recipe, exits):
        """The operators run until the stack `exits` is closed."""
        self.recipe = recipe
        self.cluster = cluster = sandbox.cluster("ci-1", recipe.record, cloud=recipe.cloud, latency=0)
        self.plane = cluster.workload
        self.neighbour = self._neighbour(sandbox) if recipe.neighbour else None
        self.twin = sandbox.cluster("copy") if any(name == "twin" for name, *_ in recipe.signs) else None
        cluster.add_machines(recipe.machines)
        self.plane.apply(manifests.ingress_class(cluster.cloud.dialect))
        self.operators, self.released = None, {}
        """`released` has the names of the volumes whose claims are gone, by those claims' keys."""
        if kinds := {kind_in(name) for name in recipe.names(*OPERATED)}:
            self.operators = exits.enter_context(operators.running(cluster, kinds, collects_garbage=True, every=0.25))
        for name, traits in recipe.parts.items():
            _MAKERS[kind_in(name)](self, kind_in(name), key_in(name), **traits)
        for name in recipe.names():
            until(lambda name=name: self._is_ready(name), name)
        cluster.settle()
        self._places = {name: self._place(name) for name in (*recipe.names(), "Node 0", "Machine 0")}
        for owner, dependent in recipe.owners:
            until(lambda pair=(owner, dependent): self._own(*pair), f"{owner} to own {dependent}")
        for sign in recipe.signs:
            self.sign(*sign)

    def sign(self, name, sign, place, value):
        """Does nothing if there is no such object now. A value of None takes the sign off."""
        if name == "IngressClass alb":
            name = f"IngressClass {self.cluster.cloud.dialect.ingress_class}"
        patch = {"metadata": {place: {f"kube-teardown.dev/{sign}": value}}}
        with suppress(NotFoundError):
            if name in ("record", "twin"):
                (self.twin if name == "twin" else self.cluster).patch_record(patch)
            else:
                self.plane.patch(*self._places.get(name, (kind_in(name), key_in(name))), patch)
        if value is None and kind_in(name) == "Deployment":  # Its controller has copied the sign.
            for each in (key_of(found) for found in self.plane.list("ReplicaSet")):
                if each.startswith(f"{key_in(name)}-"):
                    self.plane.patch("ReplicaSet", each, patch)

    def _neighbour(self, sandbox):
        beside = self.cluster if self.recipe.neighbour == "same-vpc" else None
        neighbour = sandbox.cluster("ci-12", cloud=self.recipe.cloud, beside=beside, plane="neighbour", latency=0)
        neighbour.add_machines(1)
        for name in self.recipe.names("Service")[:1] or ["Service shop/web"]:
            neighbour.add_load_balancer(key_in(name))
        neighbour.add_claim(key_in(self.recipe.names(CLAIM)[0]) if self.recipe.names(CLAIM) else "shop/data", pod=False)
        return neighbour

    def _place(self, name):
        kind, key = kind_in(name), key_in(name)
        if kind in ("Node", "Machine"):
            machine = self.cluster.machines()[0]
            return kind, key_of(machine) if kind == "Machine" else machine["status"]["nodeRef"]["name"]
        if kind == VOLUME:
            claim = self.plane.get(CLAIM, key)
            return kind, claim["spec"].get("volumeName") if claim else self.released.get(key, key.partition("/")[2])
        return kind, key

    def _is_ready(self, name):
        kind = kind_in(name)
        found = self.plane.get(*self._place(name))
        if kind in ("Service", "Ingress", "Gateway"):
            return load_balancer.address_of(found)
        if kind in ("Deployment", "DaemonSet", "Job"):
            return any(dig(found, "status", count) for count in ("readyReplicas", "numberReady", "active"))
        phases = {CLAIM: ["Bound"], VOLUME: ["Bound", "Available", "Released"], "Pod": ["Running"]}
        return found and (kind not in phases or dig(found, "status", "phase") in phases[kind])

    def _own(self, owner, dependent):
        reference = reference_to(self.plane.get(*self._places[owner]))
        reference.pop("namespace", None)
        metadata = self.plane.get(*self._places[dependent])["metadata"]
        others = [each for each in metadata.get("ownerReferences", []) if each["uid"] != reference["uid"]]
        patch = {"resourceVersion": metadata["resourceVersion"], "ownerReferences": [*others, reference]}
        if len(others) < len(metadata.get("ownerReferences", [])):
            return True
        with suppress(ConflictError):
            return self.plane.patch(*self._places[dependent], {"metadata": patch})


def _balancer(built, kind, key, group="", shares=""):
    dialect = built.cluster.cloud.dialect
    body = manifests.service(key) if kind == "Service" else getattr(manifests, kind.lower())(key, dialect)
    if group:
        body["metadata"]["annotations"] = {load_balancer.GROUP: group}
    if shares:
        built.cluster.stand_ins["load-balancer"].sharing[key] = shares
    built.plane.create(body)


def _claim(built, kind, key, retain=False, rescued=False):
    built.cluster.add_claim(key, retain=retain, pod=False, wait=rescued)
    if rescued:
        volume = built.plane.get(CLAIM, key)["spec"]["volumeName"]
        built.plane.patch(VOLUME, volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})


def _released_volume(built, key):
    built.cluster.add_claim(key, retain=True, pod=False)
    built.released[key] = built.plane.get(CLAIM, key)["spec"]["volumeName"]
    built.plane.delete(CLAIM, key)
    until(lambda: not built.plane.get(CLAIM, key), f"{key} to go")


def _volume(built, kind, key, policy="", **traits):
    if traits.get("released"):
        _released_volume(built, key)
        return
    cluster, (namespace, _, name) = built.cluster, key.partition("/")
    cluster.settle()
    disk = disk_of(cluster, traits["disk_of"]) if "disk_of" in traits else cluster.cloud.create("disk", name)
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "persistentVolumeReclaimPolicy": policy}
    if traits.get("in_tree"):
        spec |= cluster.cloud.in_tree_source(disk)
    else:
        spec["csi"] = {"driver": cluster.cloud.dialect.csi_driver, "volumeHandle": disk}
    metadata = {}
    if not traits.get("static"):
        spec["storageClassName"] = policy.lower()
        metadata = {
            "annotations": {csi.PROVISIONED_BY: cluster.cloud.dialect.csi_driver},
            "finalizers": [csi.FINALIZER] * (policy == "Delete"),
        }
    # Reserved, or the binder would give it to the next claim of its class.
    spec["claimRef"] = {"namespace": namespace, "name": name}
    built.plane.create(new("v1", kind, name, metadata, spec=spec))
    if traits.get("claimed"):
        wanted = {"volumeName": name, "storageClassName": spec.get("storageClassName", "")}
        built.plane.create(new("v1", CLAIM, key, spec=manifests.claim_spec() | wanted))


def _pod(built, kind, key, claims=(), ephemeral=False):
    pod = manifests.pod(key, *claims)
    if ephemeral:
        template = {"volumeClaimTemplate": {"spec": manifests.claim_spec()}}
        pod["spec"]["volumes"].append({"name": "scratch", "ephemeral": template})
    built.plane.create(pod)


def _controller(built, kind, key, claims):
    labels = {"app": key.partition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": manifests.pod_spec(*claims)}
    if kind in ("Deployment", "DaemonSet"):
        built.plane.create(new("apps/v1", kind, key, spec={"selector": {"matchLabels": labels}, "template": template}))
        return
    template["spec"]["restartPolicy"] = "Never"
    job = {"template": template}
    spec = job if kind == "Job" else {"schedule": "@yearly", "jobTemplate": {"spec": job}}
    built.plane.create(new("batch/v1", kind, key, spec=spec))


def _stateful_set(built, kind, key, owns_claims=False):
    body = manifests.stateful_set(key, 1)
    if owns_claims:
        body["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete", "whenScaled": "Delete"}
    built.plane.create(body)


def _snapshot(built, kind, key, claim):
    spec = {"source": {"persistentVolumeClaimName": claim}}
    built.plane.create(new("snapshot.storage.k8s.io/v1", kind, key, spec=spec))


def _database(built, kind, key):
    reference = {"apiVersion": "platform.example.com/v1", "kind": "XDatabase", "name": composite_of(key)}
    built.operators.add(kind, key, spec={"resourceRef": reference})
    built.operators.add("XDatabase", composite_of(key))


def _managed(built, kind, key, part_of="", policy="", adopted=False, refers_to="", holds_id_of=""):
    spec, annotations = dict(_POLICIES.get(policy, {})), {}
    if policy == "retain":
        annotations["services.k8s.aws/deletion-policy"] = policy
    if adopted:
        never_made = {"crossplane.io/external-create-succeeded": None}
        annotations |= {"services.k8s.aws/adopted": "true"} if kind == "Queue" else never_made
    if refers_to:
        spec["sourceRef"] = {"name": key_in(refers_to).rpartition("/")[2]}
    if holds_id_of:
        spec["sourceId"] = _outside_id(key_in(holds_id_of))
    owner = built.operators.get("XDatabase", composite_of(part_of)) if part_of else None
    built.operators.add(kind, key, _outside_id(key), annotations=annotations, spec=spec, owner=owner)


def _outside_id(key):
    return f"outside-{key.rpartition('/')[2]}-id"


_POLICIES = {
    "Orphan": {"deletionPolicy": "Orphan"},
    "Orphan, overruled": {"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]},
    "Observe": {"managementPolicies": ["Observe"]},
}
_MAKERS = {
    **dict.fromkeys(MANAGED, _managed),
    "Database": _database,
    **dict.fromkeys(("Service", "Ingress", "Gateway"), _balancer),
    **dict.fromkeys(("Deployment", "DaemonSet", "Job", "CronJob"), _controller),
    CLAIM: _claim,
    VOLUME: _volume,
    "Pod": _pod,
    "StatefulSet": _stateful_set,
    "VolumeSnapshot": _snapshot,
    "ConfigMap": lambda built, kind, key: built.plane.create(new("v1", kind, key)),
    "Config": lambda built, kind, key, claim="": built.cluster.add_registry(claim=claim, wait=False),
    "CredentialsRequest": lambda built, kind, key: built.cluster.add_credentials_request(key, wait=False),
    "Disk": lambda built, kind, key: built.cluster.cloud.create("disk", key.partition("/")[2]),
}
