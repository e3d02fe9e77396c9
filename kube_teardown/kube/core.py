"""Kubernetes' own kinds, each with the few fields that we read."""

import base64
import re
from datetime import datetime

from pydantic import AliasChoices, Field

from kube_teardown.kube.objects import Condition, Kind, Model, Object, Reference

_GATEWAY_API = "gateway.networking.k8s.io"


class _Address(Model):
    hostname: str = ""
    ip: str = ""
    value: str = ""


class _LoadBalancerStatus(Model):
    ingress: tuple[_Address, ...] | None = None


class _ExposedStatus(Model):
    load_balancer: _LoadBalancerStatus | None = None
    addresses: tuple[_Address, ...] | None = None


class _Host(Model):
    host: str = ""
    hostname: str = ""


class _ExposedSpec(Model):
    type: str = ""
    cluster_ip: str = Field("", alias="clusterIP")
    load_balancer_ip: str = Field("", alias="loadBalancerIP")
    selector: dict[str, str] | None = None
    ingress_class_name: str = ""
    gateway_class_name: str = ""
    rules: tuple[_Host, ...] = ()
    listeners: tuple[_Host, ...] = ()
    addresses: tuple[_Address, ...] = ()


class Exposed(Object):
    """A Service, an Ingress or a Gateway: whatever can have a load balancer."""

    spec: _ExposedSpec
    status: _ExposedStatus | None = None

    @property
    def addresses(self) -> list[str]:
        if not (status := self.status):
            return []
        listed = status.addresses or (status.load_balancer and status.load_balancer.ingress) or ()
        return [address for entry in listed if (address := entry.hostname or entry.ip or entry.value)]

    @property
    def hosts(self) -> list[str]:
        return [name for entry in self.spec.rules + self.spec.listeners if (name := entry.host or entry.hostname)]


class _Parent(Model):
    group: str = _GATEWAY_API
    kind: str = "Gateway"
    namespace: str = ""
    name: str = ""


class _RouteSpec(Model):
    parent_refs: tuple[_Parent, ...] = ()
    hostnames: tuple[str, ...] = ()


class Route(Object):
    spec: _RouteSpec = Field(default_factory=_RouteSpec)

    @property
    def hosts(self) -> list[str]:
        return list(self.spec.hostnames)

    @property
    def gateways(self) -> list[tuple[str, str] | None]:
        """The namespace and name of each parent, in order. None for one that is no Gateway, such as a Service."""
        return [
            (ref.namespace or self.namespace, ref.name) if (ref.group, ref.kind) == (_GATEWAY_API, "Gateway") else None
            for ref in self.spec.parent_refs
        ]


class _ClaimSource(Model):
    claim_name: str = ""


class _PodVolume(Model):
    name: str = ""
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: Model | None = None


class _Variable(Model):
    value: str = ""


class _Container(Model):
    name: str = ""
    image: str = ""
    command: tuple[str, ...] = Field((), repr=False)
    args: tuple[str, ...] = Field((), repr=False)
    env: tuple[_Variable, ...] = Field((), repr=False)


class PodSpec(Model):
    node_name: str = ""
    volumes: tuple[_PodVolume, ...] = ()
    containers: tuple[_Container, ...] = ()


class Status(Model):
    phase: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] | None = None

    def condition(self, name: str) -> Condition:
        return next((c for c in self.conditions or () if c.type == name), Condition(type=name, status="Unknown"))

    @property
    def ready(self) -> bool:
        return self.condition("Ready").status == "True"


class _PodStatus(Status):
    pod_ip: str = Field("", alias="podIP")
    start_time: datetime | None = None


class Pod(Object):
    spec: PodSpec
    status: _PodStatus = Field(default_factory=_PodStatus)

    def is_behind(self, service: Exposed) -> bool:
        selector = service.spec.selector
        return self.namespace == service.namespace and bool(selector and selector.items() <= self.labels.items())

    def is_given(self, setting: str) -> bool:
        """Whether that is the value of one of its arguments or variables. They may hold secrets: never show them."""
        given = (word for c in self.spec.containers for word in (*c.command, *c.args, *(v.value for v in c.env)))
        return any(setting in re.split(r"[=\s]", word) for word in given)

    @property
    def claims(self) -> list[str]:
        """The names of the claims that it uses, ephemeral ones too."""
        return [
            volume.persistent_volume_claim.claim_name
            if volume.persistent_volume_claim
            else f"{self.name}-{volume.name}"
            for volume in self.spec.volumes
            if volume.persistent_volume_claim or volume.ephemeral is not None
        ]


class _PodTemplate(Model):
    spec: PodSpec = Field(default_factory=PodSpec)


class _WorkloadSpec(Model):
    template: _PodTemplate = Field(default_factory=_PodTemplate)
    volume_claim_templates: tuple[Object, ...] = ()
    job_template: "_JobTemplate | None" = None


class _JobTemplate(Model):
    spec: _WorkloadSpec


class Workload(Object):
    """A StatefulSet, Deployment, DaemonSet, Job or CronJob."""

    spec: _WorkloadSpec

    @property
    def _own(self) -> _WorkloadSpec:
        return self.spec.job_template.spec if self.spec.job_template else self.spec

    @property
    def claims(self) -> list[str]:
        """The names of the claims that its pods mount, or would if there were any."""
        sources = (volume.persistent_volume_claim for volume in self._own.template.spec.volumes)
        return [source.claim_name for source in sources if source]

    @property
    def claim_stems(self) -> list[str]:
        """With a hyphen and a number, each names a claim that is made from one of its templates."""
        return [f"{each.name}-{self.name}" for each in self._own.volume_claim_templates]


class _ClaimSpec(Model):
    volume_name: str = ""
    storage_class_name: str = ""


class Claim(Object):
    spec: _ClaimSpec


class StorageClass(Object):
    reclaim_policy: str = "Delete"
    parameters: dict[str, str] = Field(default_factory=dict, repr=False)


class _Disk(Model):
    id: str = Field("", validation_alias=AliasChoices("volumeHandle", "volumeID", "pdName", "diskURI", "volumePath"))
    driver: str = ""
    volume_attributes: dict[str, str] = Field(default_factory=dict, repr=False)


class _Share(Model):
    server: str = Field("", validation_alias=AliasChoices("server", "targetPortal"))
    monitors: tuple[str, ...] = ()
    path: str = Field("", validation_alias=AliasChoices("path", "image"))


class _Folder(Model):
    path: str = ""


class _Term(Model):
    match_expressions: "tuple[_Requirement, ...]" = ()


class _Terms(Model):
    node_selector_terms: tuple[_Term, ...] = ()


class _NodeAffinity(Model):
    required: _Terms = Field(default_factory=_Terms)


class _VolumeSpec(Model):
    persistent_volume_reclaim_policy: str = "Retain"
    storage_class_name: str = ""
    claim_ref: Reference | None = None
    csi: _Disk | None = None
    in_tree: _Disk | None = Field(
        None,
        validation_alias=AliasChoices(
            "awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "cinder", "vsphereVolume"
        ),
    )
    share: _Share | None = Field(None, validation_alias=AliasChoices("nfs", "iscsi", "cephfs", "rbd", "glusterfs"))
    folder: _Folder | None = Field(None, validation_alias=AliasChoices("local", "hostPath"))
    node_affinity: _NodeAffinity = Field(default_factory=_NodeAffinity)


class Volume(Object):
    spec: _VolumeSpec
    status: Status = Field(default_factory=Status)

    @property
    def disk(self) -> str:
        source = self.spec.csi or self.spec.in_tree
        return source.id if source else ""

    @property
    def places(self) -> set[str]:
        """The values that its node affinity asks for: zones or, for data that lies on one machine, a Node's name."""
        terms = self.spec.node_affinity.required.node_selector_terms
        return {value for term in terms for r in term.match_expressions if r.operator == "In" for value in r.values}

    @property
    def provisioner(self) -> str:
        return self.annotations.get("pv.kubernetes.io/provisioned-by", "")

    @property
    def claim_uid(self) -> str:
        return self.spec.claim_ref.uid if self.spec.claim_ref else ""


class _SnapshotSource(Model):
    persistent_volume_claim_name: str = ""


class _SnapshotSpec(Model):
    source: _SnapshotSource = Field(default_factory=_SnapshotSource)


class _Failure(Model):
    message: str = ""


class _SnapshotStatus(Model):
    ready_to_use: bool | None = None
    error: _Failure | None = None


class Snapshot(Object):
    spec: _SnapshotSpec = Field(default_factory=_SnapshotSpec)
    status: _SnapshotStatus = Field(default_factory=_SnapshotStatus)


class _AttachmentSource(Model):
    persistent_volume_name: str = ""


class _AttachmentSpec(Model):
    node_name: str = ""
    source: _AttachmentSource


class _AttachmentStatus(Model):
    detach_error: _Failure | None = None


class Attachment(Object):
    spec: _AttachmentSpec
    status: _AttachmentStatus = Field(default_factory=_AttachmentStatus)


class _NodeSpec(Model):
    provider_id: str = Field("", alias="providerID")
    pod_cidrs: tuple[str, ...] = Field((), alias="podCIDRs")
    unschedulable: bool = False


class _NodeAddress(Model):
    type: str = ""
    address: str = ""


class _NodeStatus(Status):
    addresses: tuple[_NodeAddress, ...] | None = None


class Node(Object):
    spec: _NodeSpec = Field(default_factory=_NodeSpec)
    status: _NodeStatus = Field(default_factory=_NodeStatus)


class Event(Object):
    involved_object: Reference
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None
    event_time: datetime | None = None

    @property
    def seen(self) -> float:
        moment = self.last_timestamp or self.event_time or self.metadata.creation_timestamp
        return moment.timestamp() if moment else 0.0


class Secret(Object):
    data: dict[str, str] = Field(default_factory=dict, repr=False)

    def decoded(self) -> dict[str, str]:
        return {key: base64.b64decode(value).decode(errors="replace") for key, value in self.data.items()}


class _Requirement(Model):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: dict[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator.endswith("In") else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[_Requirement, ...] = ()

    def matches(self, labels: dict[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(r.matches(labels) for r in self.match_expressions)


NAMESPACES = Kind("Namespace", "", "namespaces", Object)
CONFIG_MAPS = Kind("ConfigMap", "", "configmaps", Object)
SECRETS = Kind("Secret", "", "secrets", Secret)
SECRET_NAMES = Kind("Secret", "", "secrets", Object)
"""Secrets without their data."""
SERVICES = Kind("Service", "", "services", Exposed)
INGRESSES = Kind("Ingress", "networking.k8s.io", "ingresses", Exposed)
INGRESS_CLASSES = Kind("IngressClass", "networking.k8s.io", "ingressclasses", Object)
GATEWAYS = Kind("Gateway", _GATEWAY_API, "gateways", Exposed)
GATEWAY_CLASSES = Kind("GatewayClass", _GATEWAY_API, "gatewayclasses", Object)
ROUTES = tuple(
    Kind(f"{protocol}Route", _GATEWAY_API, f"{protocol.lower()}routes", Route)
    for protocol in ("HTTP", "GRPC", "TLS", "TCP", "UDP")
)
PODS = Kind("Pod", "", "pods", Pod, bulky=True)
STATEFUL_SETS = Kind("StatefulSet", "apps", "statefulsets", Workload, bulky=True)
OTHER_WORKLOADS = (
    Kind("Deployment", "apps", "deployments", Workload, bulky=True),
    Kind("DaemonSet", "apps", "daemonsets", Workload, bulky=True),
    Kind("Job", "batch", "jobs", Workload, bulky=True),
    Kind("CronJob", "batch", "cronjobs", Workload, bulky=True),
)
STORAGE_CLASSES = Kind("StorageClass", "storage.k8s.io", "storageclasses", StorageClass)
CLAIMS = Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", Claim)
VOLUMES = Kind("PersistentVolume", "", "persistentvolumes", Volume)
SNAPSHOTS = Kind("VolumeSnapshot", "snapshot.storage.k8s.io", "volumesnapshots", Snapshot)
ATTACHMENTS = Kind("VolumeAttachment", "storage.k8s.io", "volumeattachments", Attachment)
NODES = Kind("Node", "", "nodes", Node)
EVENTS = Kind("Event", "", "events", Event)
CRDS = Kind("CustomResourceDefinition", "apiextensions.k8s.io", "customresourcedefinitions", Object)


def uses_claims(pod: Pod) -> bool:
    """As a list's `where`, it keeps all other pods out of memory."""
    return bool(pod.claims)
