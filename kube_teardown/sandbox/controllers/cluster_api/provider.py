"""The providers that the real core manager works with: infrastructure, a hosted control plane, and bootstrap data."""

from kube_teardown.sandbox.objects import Object, dig, is_deleting, key_of, new, uid_of
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.planes.plane import kind_of
from kube_teardown.sandbox.standins.base import Item
from kube_teardown.sandbox.standins.cluster_api import AKS_POOL, CLUSTER, GROUP, NAMESPACE
from kube_teardown.sandbox.standins.machines import MachineController
from kube_teardown.sandbox.standins.site import Site

INFRASTRUCTURE = f"infrastructure.{GROUP}"
GROUPS = {
    **dict.fromkeys(("SandboxCluster", "SandboxMachine", "AWSMachinePool", AKS_POOL), INFRASTRUCTURE),
    "HostedControlPlane": f"controlplane.{GROUP}",
    "SandboxConfig": f"bootstrap.{GROUP}",
}
_MAY_GO = "sandbox/may-go"


def definitions() -> list[Object]:
    kinds = (crds.Crd(group, "v1beta2", kind + suffix) for kind, group in GROUPS.items() for suffix in ("", "Template"))
    found = [crds.minimal(kind) for kind in kinds]
    for each in found:
        each["metadata"]["labels"] = {f"{GROUP}/v1beta2": "v1beta2"}
    return found


def aks_policy() -> list[Object]:
    """In place of the Azure provider's webhook: a pool cannot be deleted until its Cluster is terminating."""
    rule = {"apiGroups": [INFRASTRUCTURE], "apiVersions": ["*"], "operations": ["DELETE"]}
    matched = {"resourceRules": [rule | {"resources": [f"{AKS_POOL.lower()}s"]}]}
    check = {"expression": f"'{_MAY_GO}' in oldObject.metadata.labels", "message": "it is the last system pool"}
    api = "admissionregistration.k8s.io/v1"
    return [
        new(api, "ValidatingAdmissionPolicy", "aks", spec={"matchConstraints": matched, "validations": [check]}),
        new(api, "ValidatingAdmissionPolicyBinding", "aks", spec={"policyName": "aks", "validationActions": ["Deny"]}),
    ]


class Provider(MachineController):
    """Serves one Cluster. Like a real provider, it ends instances and never deletes a Node."""

    name = "provider"
    watches = (CLUSTER, *(f"{kind}.{group}" for kind, group in GROUPS.items()))
    finalizer = f"sandbox.{INFRASTRUCTURE}/instance"
    lives_in_management = True
    needs_credentials = False

    def __init__(self, site: Site):
        super().__init__(site)
        self.pool_size, self.pool_has_machines = 0, False
        self.reports_control_plane = True

    def reconcile(self, item: Item, found: Object | None) -> None:
        if not found or dig(found, "metadata", "labels", f"{GROUP}/cluster-name") != self.site.name:
            return
        if item.kind == CLUSTER:
            for pool in self.plane.list(AKS_POOL, NAMESPACE) if is_deleting(found) else ():
                self.plane.patch(AKS_POOL, key_of(pool), {"metadata": {"labels": {_MAY_GO: ""}}})
        elif is_deleting(found):
            super().reconcile(item, found)
        elif uid_of(found) not in self._made and _is_adopted(found):
            self._provide(found)
            self._made.add(uid_of(found))

    def clean_up(self, item: Item, found: Object) -> bool:
        self.abandon_nodes(found)
        return True

    def _provide(self, found: Object) -> None:
        name = found["metadata"]["name"]
        spec: Object = {}
        status: Object = {"initialization": {"provisioned": True}}
        match found["kind"]:
            case "SandboxConfig":
                status = {"initialization": {"dataSecretCreated": True}, "dataSecretName": "any"}
            case "HostedControlPlane":
                status = {"initialization": {"controlPlaneInitialized": True}, "version": dig(found, "spec", "version")}
                status["externalManagedControlPlane"] = self.reports_control_plane
            case "SandboxCluster":
                spec = {"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}}
            case "SandboxMachine":
                spec = {"providerID": self.boot(self.add_finalizers(found, self.finalizer), name)}
            case _:
                self.add_finalizers(found, self.finalizer)
                boot = self._boot_machine if self.pool_has_machines else self.boot
                spec = {"providerIDList": [boot(found, f"{name}-{n}") for n in range(self.pool_size)]}
                status |= {"ready": True, "replicas": self.pool_size}
                status |= {"infrastructureMachineKind": "SandboxMachine"} if self.pool_has_machines else {}
        self.plane.patch(kind_of(found), key_of(found), {"spec": spec})
        self.set_status(found, status)

    def _boot_machine(self, pool: Object, name: str) -> str:
        """An instance with an object of its own, for which the core manager makes a Machine once it has its labels."""
        made = self.make(new(f"{INFRASTRUCTURE}/v1beta2", "SandboxMachine", f"{NAMESPACE}/{name}"))
        self.set_status(made, {"initialization": {"provisioned": True}})
        owner = next(ref["name"] for ref in pool["metadata"]["ownerReferences"] if ref["kind"] == "MachinePool")
        labels = {f"{GROUP}/cluster-name": self.site.name, f"{GROUP}/pool-name": owner}
        provider_id = self.boot(made, name)
        self.plane.patch(
            "SandboxMachine", key_of(made), {"metadata": {"labels": labels}, "spec": {"providerID": provider_id}}
        )
        return provider_id


def _is_adopted(found: Object) -> bool:
    owners = {ref["kind"] for ref in found["metadata"].get("ownerReferences", ())}
    return "MachinePool" in owners or not found["kind"].endswith("MachinePool")
