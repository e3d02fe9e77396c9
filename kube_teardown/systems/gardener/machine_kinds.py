"""The objects of Gardener's machine controller manager, and what a Machine's status says of its deletion."""

from datetime import datetime

from pydantic import Field

from kube_teardown.kube.objects import Kind, Model, Object, Reference
from kube_teardown.machines.secrets import Sensitive

FINALIZER = "machine.sapcloud.io/machine-controller-manager"


class Operation(Model):
    type: str = ""
    state: str = ""
    description: str = ""
    """The controller keeps its place in a deletion here, by naming its next move."""
    last_update_time: datetime | None = None

    @property
    def failed_to_delete(self) -> bool:
        return (self.type, self.state) == ("Delete", "Failed")

    @property
    def is_at_drain(self) -> bool:
        return "Initiate node drain" in self.description

    @property
    def is_past_instance(self) -> bool:
        moves = "Initiate node object deletion", "Initiate machine object finalizer removal"
        return any(move in self.description for move in moves)


class _Failure(Model):
    name: str = ""
    last_operation: Operation = Field(default_factory=Operation)


class _Phase(Model):
    phase: str = ""


class _Status(Model):
    current_status: _Phase = Field(default_factory=_Phase)
    last_operation: Operation = Field(default_factory=Operation)
    failed_machines: tuple[_Failure, ...] | None = None


class _Spec(Model):
    machine_class: Reference = Field(default_factory=Reference, alias="class")
    provider_id: str = Field("", alias="providerID")


class Member(Object):
    """A Machine, or one of its owners."""

    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def is_alive(self) -> bool:
        return not self.terminating and self.status.current_status.phase not in ("Failed", "CrashLoopBackOff")


class _ProviderSpec(Model):
    namespace: str | None = None


class MachineClass(Sensitive):
    provider: str = ""
    provider_spec: _ProviderSpec | None = None
    credentials_secret_ref: Reference | None = None

    @property
    def is_local(self) -> bool:
        return self.provider == "local"


_API, _VERSIONS = "machine.sapcloud.io", ("v1alpha1",)
DEPLOYMENTS = Kind("MachineDeployment", _API, "machinedeployments", Member, _VERSIONS)
SETS = Kind("MachineSet", _API, "machinesets", Member, _VERSIONS)
MACHINES = Kind("Machine", _API, "machines", Member, _VERSIONS)
CLASSES = Kind("MachineClass", _API, "machineclasses", MachineClass, _VERSIONS)
WORKERS = Kind("Worker", "extensions.gardener.cloud", "workers", Object, _VERSIONS)
