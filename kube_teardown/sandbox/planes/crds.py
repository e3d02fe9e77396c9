"""The custom kinds that the sandbox serves: our own minimal CRDs, or the real ones from a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from kube_teardown.errors import BadInputError
from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new
from kube_teardown.sandbox.planes.plane import Plane, Resource
from kube_teardown.sandbox.waiting import until
from kube_teardown.targets.crd import definition

KIND = "CustomResourceDefinition"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Crd:
    group: str
    version: str
    kind: str
    namespaced: bool = True
    has_status: bool = True
    plural: str = ""
    older_versions: tuple[str, ...] = ()
    selectable: str = ""
    """A field of the spec that field selectors may name."""

    @property
    def resource(self) -> Resource:
        plural = self.plural or f"{self.kind.lower()}s"
        return Resource(self.group, self.version, self.kind, plural, self.namespaced)

    @property
    def name(self) -> str:
        return f"{self.resource.plural}.{self.group}"


MANAGED_CLUSTER = Crd("kube-teardown.dev", "v1alpha1", "ManagedCluster", namespaced=False)
IN_MANAGEMENT = (
    MANAGED_CLUSTER,
    Crd("kubermatic.k8c.io", "v1", "Cluster", namespaced=False),
    Crd("kubermatic.k8s.io", "v1", "Cluster", namespaced=False, has_status=False),
    *(Crd("machine.sapcloud.io", "v1alpha1", kind) for kind in ("Machine", "MachineSet", "MachineDeployment")),
    Crd("machine.sapcloud.io", "v1alpha1", "MachineClass", has_status=False, plural="machineclasses"),
    Crd("extensions.gardener.cloud", "v1alpha1", "Worker"),
    Crd("core.gardener.cloud", "v1beta1", "Shoot"),
    Crd("core.gardener.cloud", "v1beta1", "Project", namespaced=False),
    *(
        Crd("cluster.x-k8s.io", "v1beta2", kind, older_versions=("v1beta1",))
        for kind in ("Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool")
    ),
    Crd("platform.tkestack.io", "v1", "Machine", namespaced=False, selectable="clusterName"),
    Crd("platform.tkestack.io", "v1", "Cluster", namespaced=False),
    Crd("infrastructure.cluster.x-k8s.io", "v1beta2", "AWSCluster"),
    Crd("infrastructure.cluster.x-k8s.io", "v1beta2", "AzureManagedMachinePool"),
    Crd("controlplane.cluster.x-k8s.io", "v1beta2", "HostedControlPlane"),
    Crd("cluster.x-k8s.io", "v1beta2", "MachineDrainRule", has_status=False, older_versions=("v1beta1",)),
    Crd("runtime.cluster.x-k8s.io", "v1beta2", "ExtensionConfig", namespaced=False, has_status=False),
)
IN_WORKLOADS = (
    Crd("cluster.k8s.io", "v1alpha1", "Machine", has_status=False),
    Crd("cluster.k8s.io", "v1alpha1", "MachineSet"),
    Crd("cluster.k8s.io", "v1alpha1", "MachineDeployment"),
    Crd("imageregistry.operator.openshift.io", "v1", "Config", namespaced=False),
    Crd("cloudcredential.openshift.io", "v1", "CredentialsRequest"),
    Crd("gateway.networking.k8s.io", "v1", "Gateway"),
    Crd("gateway.networking.k8s.io", "v1", "HTTPRoute"),
    Crd("snapshot.storage.k8s.io", "v1", "VolumeSnapshot"),
    Crd("karpenter.sh", "v1", "NodePool", namespaced=False),
    Crd("karpenter.sh", "v1", "NodeClaim", namespaced=False),
    Crd("karpenter.k8s.aws", "v1", "EC2NodeClass", namespaced=False, plural="ec2nodeclasses"),
    Crd("karpenter.kwok.sh", "v1alpha1", "KWOKNodeClass", namespaced=False, plural="kwoknodeclasses"),
)


class Definitions:
    def __init__(self, folder: Path | None):
        """A CRD anywhere under `folder` takes the place of ours of the same name."""
        self._real = {key_of(each): each for each in (read_tree(folder) if folder else ()) if each["kind"] == KIND}
        if folder and not self._real:
            raise BadInputError(f"there is no CRD in a YAML file under {folder}")
        self._real[MANAGED_CLUSTER.name] = definition()

    def install(self, plane: Plane, crds: tuple[Crd, ...]) -> None:
        """Installs the CRDs and waits until they are served. Puts back one that was changed or deleted."""
        for crd in crds:
            plane.learn(crd.resource)
        serve(plane, [self._real.get(crd.name) or minimal(crd) for crd in crds])


def serve(plane: Plane, definitions: Sequence[Object]) -> None:
    """Applies the CRDs, and waits until they are served."""
    for each in definitions:
        until(partial(_is_not_going, plane, key_of(each)), f"{key_of(each)} to go")
        plane.apply(each)
    wanted = {f"{each['spec']['names']['kind']}.{each['spec']['group']}" for each in definitions}

    def are_served() -> bool:
        found = [resource for resource in plane.discover() if resource.name in wanted]
        return len(found) == len(wanted) and all(map(plane.serves, found))

    until(are_served, "the CRDs to be served")


def _is_not_going(plane: Plane, name: str) -> bool:
    definition = plane.get(KIND, name)
    return definition is None or not is_deleting(definition)


def minimal(crd: Crd) -> Object:
    open_object: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version: Object = {
        "name": crd.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": open_object},
        "subresources": {"status": {}} if crd.has_status else {},
    }
    if crd.selectable:
        spec = open_object | {"properties": {crd.selectable: {"type": "string"}}}
        version["schema"] = {"openAPIV3Schema": open_object | {"properties": {"spec": spec}}}
        version["selectableFields"] = [{"jsonPath": f".spec.{crd.selectable}"}]
    return new(
        "apiextensions.k8s.io/v1",
        KIND,
        crd.name,
        # The server asks for this of any group under k8s.io.
        {"annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}},
        spec={
            "group": crd.group,
            "scope": "Namespaced" if crd.namespaced else "Cluster",
            "names": {"kind": crd.kind, "plural": crd.resource.plural},
            "versions": [version, *(version | {"name": name, "storage": False} for name in crd.older_versions)],
        },
    )


def read_tree(folder: Path) -> list[Object]:
    """The Kubernetes objects in the YAML files under the folder."""
    found = []
    for file in sorted(folder.rglob("*.y*ml")):
        try:
            found += list(yaml.load_all(file.read_bytes(), _Loader))
        except (OSError, yaml.YAMLError) as error:
            raise BadInputError(f"cannot read CRDs from {file}: {error}") from None
    return [each for each in found if isinstance(each, dict) and "kind" in each and dig(each, "metadata", "name")]
