"""What a cluster and its cloud hold at one moment, read raw."""

from dataclasses import dataclass, replace

from kube_teardown.sandbox.objects import dig, is_deleting, key_of, uid_of

BALANCERS = ("Service", "Ingress", "Gateway")
CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
WORKLOADS = ("StatefulSet", "Deployment", "ReplicaSet", "DaemonSet", "Job", "CronJob")
MACHINERY = ("Node", "Machine", "MachineSet", "MachineDeployment")
WRAPPERS = ("Database", "XDatabase")
OPERATED = (*WRAPPERS, "Instance", "Topic", "Queue", "ResourceGroup")
OUTSIDE = "outside thing"
"""The kind, in `Census.cloud`, of whatever an operator's object owns."""
KINDS = (
    *("Namespace", "StorageClass", "IngressClass", "ConfigMap", "Pod", "VolumeSnapshot"),
    *("Config", "CredentialsRequest", CLAIM, VOLUME, *BALANCERS, *WORKLOADS, *MACHINERY),
)
_HANDLES = (
    *(("csi", "volumeHandle"), ("awsElasticBlockStore", "volumeID")),
    *(("gcePersistentDisk", "pdName"), ("azureDisk", "diskURI")),
)


@dataclass(frozen=True)
class Census:
    objects: dict
    """The workload cluster's, by UID."""
    records: list
    """This cluster's record, and any other that leads to the same cluster."""
    cloud: dict
    """The kind of each cloud resource that the cluster has made and that is alive, by id. A disk's is `short`."""
    balancers: dict
    """The id of each of those load balancers, by its address. Empty until `with_addresses`."""

    @classmethod
    def of(cls, cluster, operators=None):
        objects = {uid_of(found): found for kind in KINDS for found in cluster.workload.list(kind)}
        records = [each.record() for each in cluster.sandbox.clusters if each.workload is cluster.workload]
        cloud = {short(id) if kind == "disk" else id: kind for kind, id in cluster.cloud.inventory()}
        if operators:
            objects |= {uid_of(found): found for found in operators.objects()}
            cloud |= dict.fromkeys(operators.outside.copy().values(), OUTSIDE)
        return cls(objects, list(filter(None, records)), cloud, {})

    def with_addresses(self, cloud):
        """Only once things have settled: a load balancer that goes meanwhile has no address to ask for."""
        ids = (id for id, kind in self.cloud.items() if kind == "load-balancer")
        return replace(self, balancers={cloud.address(id): id for id in ids})

    def all(self, *kinds):
        return [found for found in self.objects.values() if found["kind"] in kinds]

    def named(self, kind, key):
        return [found for found in self.all(kind) if key_of(found) == key]

    def dependents(self, owner):
        return [found for found in self.objects.values() if uid_of(owner) in owners_of(found)]

    def behind(self, found):
        """The ids of the live cloud resources that an object stands for."""
        ids = {self.balancers.get(address) for address in addresses_of(found)}
        ids |= {disk_of(found), outside_id_of(found), dig(found, "status", "storage", "s3", "bucket")}
        return ids & self.cloud.keys()

    def title(self, id):
        return title_of(self.objects[id]) if id in self.objects else f"{self.cloud[id]} {id}"


def title_of(found):
    return f"{found['kind']} {key_of(found)}"


def owners_of(found):
    return [reference["uid"] for reference in found["metadata"].get("ownerReferences", [])]


def is_going(found):
    """A registry's Config is never deleted for good: `Removed` is its end."""
    return is_deleting(found) or (found["kind"] == "Config" and dig(found, "spec", "managementState") == "Removed")


def is_balancer(found):
    return found["kind"] in BALANCERS and (found["kind"] != "Service" or found["spec"]["type"] == "LoadBalancer")


def addresses_of(found):
    if found["kind"] == "Gateway":
        return {entry["value"] for entry in dig(found, "status", "addresses") or []}
    return {entry.get("hostname") or entry["ip"] for entry in dig(found, "status", "loadBalancer", "ingress") or []}


def disk_of(found):
    handle = next(filter(None, (dig(found, "spec", *place) for place in _HANDLES)), None)
    return handle and short(handle)


def short(disk):
    """What all spellings of a disk end in."""
    return disk.rpartition("/")[2]


def outside_id_of(found):
    annotations = found["metadata"].get("annotations", {})
    names = ("crossplane.io/external-name", "serviceoperator.azure.com/resource-id")
    return next(filter(None, map(annotations.get, names)), dig(found, "status", "ackResourceMetadata", "arn"))


def is_reclaimed(volume):
    """Whether a driver deletes its disk once its claim is gone."""
    is_provisioned = dig(volume, "metadata", "annotations", "pv.kubernetes.io/provisioned-by")
    return bool(is_provisioned) and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"


def has_sign(found, sign):
    marks = (dig(found, "metadata", place, f"kube-teardown.dev/{sign}") for place in ("annotations", "labels"))
    return any(mark not in (None, "false") for mark in marks)
