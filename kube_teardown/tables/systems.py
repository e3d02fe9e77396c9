"""The table of systems: whatever offers a kind of target, machines or a control plane.

Other code reaches a system only through this table. The system's package offers any of these names:

- `Targets`, a `TargetType`, if the entry has a `form`;
- `Machines`, a `MachineSystem`, if it has `machines`;
- `ControlPlanes`, a `ControlPlane`, if it has `control_plane`;
- `CONTROLLERS`, the `Controller`s that own its finalizers.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal


@dataclass(frozen=True)
class SystemEntry:
    name: str
    package: str
    form: str = ""
    """How its targets are written after the name and a slash."""
    summary: str = ""
    """What such a target is, for `--help`."""
    name_pattern: str = ""
    """What the form's NAME must match, if it is not a Kubernetes name."""
    machines: Literal["", "anywhere", "in a namespace"] = ""
    """Whether `spec.machines` may name it, and whether it must then give a namespace."""
    control_plane: bool = False
    whole_clusters: bool = False
    """Whether `spec.controlPlane` names an object that owns the cluster's machines and infrastructure too.

    Such a system issues the kubeconfig, and deletes all that when the object is deleted.
    """
    is_a_clouds: bool = False
    """Whether it is a cloud's own service, so that `spec.cloud` says which of its clusters is meant.

    Such a system can issue the kubeconfig, has workers for `nodes` to delete, and obeys --keep-control-plane.
    """

    @property
    def usage(self) -> str:
        return f"{self.name}/{self.form}"

    def part(self, name: str) -> Any:
        """What its package offers under that name, or None."""
        return getattr(import_module(self.package), name, None)


_IN = "kube_teardown.systems."
SYSTEMS = [
    SystemEntry("kubermatic", _IN + "kubermatic", "NAME", "a Kubermatic Cluster", machines="anywhere"),
    SystemEntry("managed", "kube_teardown.targets.managed", "NAME", "a ManagedCluster; see `register`"),
    SystemEntry(
        "cluster-api",
        _IN + "cluster_api",
        "NAMESPACE/NAME",
        "a Cluster API Cluster",
        machines="in a namespace",
        control_plane=True,
    ),
    SystemEntry("kind", _IN + "kind", "NAME", "a kind cluster", control_plane=True),
    SystemEntry(
        "context",
        "kube_teardown.targets.context",
        "NAME",
        "a context of the kubeconfig; its control plane is left alone",
        name_pattern="(?s).+",  # Any text can name a context. EKS uses ARNs, with their slashes.
    ),
    SystemEntry(
        "gardener",
        _IN + "gardener",
        "NAMESPACE/NAME",
        "a Gardener Shoot, in the garden cluster",
        machines="in a namespace",
        control_plane=True,
        whole_clusters=True,
    ),
    SystemEntry(
        "eks",
        _IN + "eks",
        "REGION/NAME",
        "an EKS cluster, by your AWS credentials",
        name_pattern=r"[0-9A-Za-z][-_0-9A-Za-z]{0,99}",
        control_plane=True,
        is_a_clouds=True,
    ),
    SystemEntry(
        "aws",
        _IN + "aws",
        "REGION/NAME",
        "what a cluster that is gone left in AWS",
        name_pattern=r"[0-9A-Za-z][-._0-9A-Za-z]{0,99}",
    ),
    SystemEntry("tke", _IN + "tke", machines="anywhere"),
    SystemEntry("karpenter", _IN + "karpenter", machines="anywhere"),
]


def named(name: str) -> SystemEntry:
    return next(entry for entry in SYSTEMS if entry.name == name)


def with_targets() -> list[SystemEntry]:
    return [entry for entry in SYSTEMS if entry.form]


def machine_types() -> list[str]:
    return [entry.name for entry in SYSTEMS if entry.machines]


def control_plane_types() -> list[str]:
    return [entry.name for entry in SYSTEMS if entry.control_plane]
