"""Amazon EKS: a target and a control plane, both through the user's AWS credentials."""

from kube_teardown.systems.eks.control_plane import ControlPlanes
from kube_teardown.systems.eks.target import Targets

__all__ = ["ControlPlanes", "Targets"]
