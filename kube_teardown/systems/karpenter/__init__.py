"""Karpenter: machines that any cluster may have beside its others."""

from kube_teardown.controllers import Controller
from kube_teardown.systems.karpenter.machines import Machines

__all__ = ["CONTROLLERS", "Machines"]

CONTROLLERS = (
    Controller(r"karpenter\.(sh|k8s\.aws)/termination", "Karpenter", "its instance or instance profile", "karpenter"),
)
