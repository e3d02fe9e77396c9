"""kind: a target and its control plane, both through the `kind` program."""

from kube_teardown.systems.kind.control_plane import ControlPlanes
from kube_teardown.systems.kind.target import Targets

__all__ = ["ControlPlanes", "Targets"]
