"""Operators that own things outside the cluster: their CRDs, their objects, and a stand-in for all of them.

The stand-in follows each operator's source, and shares no code with the product. The names, categories, scopes,
finalizers and fields are the real ones; the schemas are open.
"""

import threading
from contextlib import contextmanager, suppress

from kube_teardown.kube.errors import ApiError
from kube_teardown.sandbox.objects import dig, finalizers_of, is_deleting, key_of, new, reference_to
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.planes.crds import Crd

MANAGED = "finalizer.managedresource.crossplane.io"
KINDS = {
    # The kind, its category, and its operator's finalizer.
    "Database": (Crd("platform.example.com", "v1", "Database"), "claim", "finalizer.apiextensions.crossplane.io"),
    "XDatabase": (
        Crd("platform.example.com", "v1", "XDatabase", namespaced=False),
        "composite",
        "composite.apiextensions.crossplane.io",
    ),
    "Instance": (Crd("rds.aws.upbound.io", "v1beta3", "Instance", namespaced=False), "managed", MANAGED),
    "Topic": (Crd("sns.aws.m.upbound.io", "v1beta1", "Topic"), "managed", MANAGED),
    "ClusterUsage": (Crd("protection.crossplane.io", "v1beta1", "ClusterUsage", namespaced=False), "crossplane", ""),
    "Queue": (Crd("sqs.services.k8s.aws", "v1alpha1", "Queue"), "", "finalizers.sqs.services.k8s.aws/Queue"),
    "SQLInstance": (
        Crd("sql.cnrm.cloud.google.com", "v1beta1", "SQLInstance"),
        "gcp",
        "cnrm.cloud.google.com/finalizer",
    ),
    "ResourceGroup": (
        Crd("resources.azure.com", "v1api20200601", "ResourceGroup"),
        "azure",
        "serviceoperator.azure.com/finalizer",
    ),
    "StorageAccount": (
        Crd("storage.azure.com", "v1api20230101", "StorageAccount"),
        "azure",
        "serviceoperator.azure.com/finalizer",
    ),
    "TargetGroupBinding": (Crd("elbv2.k8s.aws", "v1beta1", "TargetGroupBinding"), "", "elbv2.k8s.aws/resources"),
    "GlobalAccelerator": (Crd("aga.k8s.aws", "v1beta1", "GlobalAccelerator"), "", "aga.k8s.aws/resources"),
    "IngressController": (
        Crd("operator.openshift.io", "v1", "IngressController"),
        "",
        "ingresscontroller.operator.openshift.io/finalizer-ingresscontroller",
    ),
    "DNSRecord": (Crd("ingress.operator.openshift.io", "v1", "DNSRecord"), "", "operator.openshift.io/ingress-dns"),
    "Cluster": (Crd("cluster.x-k8s.io", "v1beta2", "Cluster"), "cluster-api", "cluster.cluster.x-k8s.io"),
    "VolumeSnapshotContent": (Crd("snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent", namespaced=False), "", ""),
    "Backup": (Crd("velero.io", "v1", "Backup"), "", ""),
    "Tunnel": (Crd("tunnels.example.com", "v1", "Tunnel"), "", "tunnels.example.com/release"),
    "Application": (Crd("argoproj.io", "v1alpha1", "Application"), "", "resources-finalizer.argocd.argoproj.io"),
}
_WRAPPERS = ("Database", "XDatabase", "IngressController")
_UNATTENDED = ("ClusterUsage", "Cluster", "VolumeSnapshotContent", "Backup", "Tunnel", "Application")


def definition(kind):
    crd, category, _ = KINDS[kind]
    made = crds.minimal(crd)
    made["spec"]["names"]["categories"] = [category] if category else []
    made["spec"]["versions"][0]["subresources"] = {}  # So that an object can be made with its status.
    return made


def body(kind, key, id="", annotations=None, labels=None, spec=None, status=None, owner=None):
    """An object as its operator leaves it once the outside thing `id` is made."""
    crd, _, finalizer = KINDS[kind]
    annotations, spec, status = dict(annotations or {}), dict(spec or {}), dict(status or {})
    if finalizer == MANAGED:
        made = {"crossplane.io/external-name": id, "crossplane.io/external-create-succeeded": "2026-01-01T00:00:00Z"}
        annotations = {name: value for name, value in (made | annotations).items() if value is not None}
        status = {"atProvider": {"id": id}, "conditions": [{"type": "Synced", "status": "True"}]} | status
    elif crd.group.endswith("azure.com"):
        annotations["serviceoperator.azure.com/resource-id"] = id
    elif id:
        spec |= {"TargetGroupBinding": {"targetGroupARN": id}, "DNSRecord": {"dnsName": id}}.get(kind, {})
        status |= {
            "Queue": {"ackResourceMetadata": {"arn": id}},
            "SQLInstance": {"selfLink": id},
            "GlobalAccelerator": {"acceleratorARN": id},
            "VolumeSnapshotContent": {"snapshotHandle": id},
        }.get(kind, {})
    metadata = {"annotations": annotations, "labels": labels or {}, "finalizers": [finalizer] if finalizer else []}
    if owner:
        metadata["ownerReferences"] = [{k: v for k, v in reference_to(owner).items() if k != "namespace"}]
    return new(f"{crd.group}/{crd.version}", kind, key, metadata, spec=spec, status=status)


class Operators:
    def __init__(self, plane, stuck=()):
        """It does not finalize an object while its key is in `stuck`."""
        self.plane, self.paused, self._stuck = plane, False, stuck
        self.outside = {}
        """The ids of the outside things that exist, by their objects' kinds and keys."""
        self.released = []
        """The kinds and keys of the objects that were let go, in order."""
        self._kinds = set()

    def add(self, kind, key, id="", **traits):
        made = self.plane.create(body(kind, key, id, **traits))
        self.outside |= {(kind, key): id} if id else {}
        self._kinds |= set() if kind in _UNATTENDED else {kind}
        return made

    def objects(self):
        return [found for kind in sorted(self._kinds) for found in self.plane.list(KINDS[kind][0].resource.name)]

    def get(self, kind, key):
        return self.plane.get(KINDS[kind][0].resource.name, key)

    def reconcile(self):
        for kind in sorted(self._kinds.copy()):
            for found in filter(is_deleting, self.plane.list(KINDS[kind][0].resource.name)):
                if not self.paused and key_of(found) not in self._stuck and KINDS[kind][2] in finalizers_of(found):
                    self._finalize(kind, found)

    def _finalize(self, kind, found):
        if dig(found, "metadata", "annotations", "crossplane.io/paused") == "true":
            return
        if kind == "Database":
            self.plane.delete("XDatabase", found["spec"]["resourceRef"]["name"])
        elif kind == "IngressController":
            namespace, name = key_of(found).split("/")
            if self.plane.delete("DNSRecord", f"{namespace}/{name}-wildcard"):
                return
            self.plane.delete("Service", f"openshift-ingress/router-{name}")
        elif kind not in _WRAPPERS and not self._leaves(kind, found):
            self.outside.pop((kind, key_of(found)), None)
        self.released.append((kind, key_of(found)))
        rest = [name for name in finalizers_of(found) if name != KINDS[kind][2]]
        self.plane.patch(KINDS[kind][0].resource.name, key_of(found), {"metadata": {"finalizers": rest}})

    def _leaves(self, kind, found):
        own, spec = dig(found, "metadata", "annotations") or {}, found.get("spec") or {}
        namespace = found["metadata"].get("namespace")
        around = dig(namespace and self.plane.get("Namespace", namespace), "metadata", "annotations") or {}
        if kind in ("Instance", "Topic"):
            policies = spec.get("managementPolicies", ["*"])
            return not ("Delete" in policies or ("*" in policies and spec.get("deletionPolicy") != "Orphan"))
        if kind == "Queue":
            key = "services.k8s.aws/deletion-policy"
            return own.get(key, around.get(f"sqs.{key}", "delete")) != "delete"
        if kind in ("ResourceGroup", "StorageAccount"):
            key = "serviceoperator.azure.com/reconcile-policy"
            return own.get(key, around.get(key)) in ("skip", "detach-on-delete")
        is_abandoned = own.get("cnrm.cloud.google.com/deletion-policy") == "abandon"
        return is_abandoned or spec.get("dnsManagementPolicy") == "Unmanaged"


@contextmanager
def running(cluster, kinds=KINDS, collects_garbage=False, every=0.1):
    """With `collects_garbage`, the garbage collector knows these kinds at once, and not only after 30 s."""
    crds.serve(cluster.workload, [*map(definition, kinds)])
    if collects_garbage:
        cluster.sandbox.restart_controllers(cluster.workload)
    operators, over = Operators(cluster.workload, cluster.site.stuck), threading.Event()

    def work():
        while not over.wait(every):
            with suppress(ApiError):
                if cluster.site.ready_nodes:
                    operators.reconcile()

    (thread := threading.Thread(target=work)).start()
    try:
        yield operators
    finally:
        over.set()
        thread.join()
