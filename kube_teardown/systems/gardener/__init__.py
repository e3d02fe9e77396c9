"""Gardener: a Shoot as a target and as a control plane, and the machines of a shoot."""

from kube_teardown.controllers import Controller
from kube_teardown.systems.gardener.control_plane import ControlPlanes
from kube_teardown.systems.gardener.machines import Machines
from kube_teardown.systems.gardener.target import Targets

__all__ = ["CONTROLLERS", "ControlPlanes", "Machines", "Targets"]

CONTROLLERS = (
    Controller(r"(node\.)?machine\.sapcloud\.io/.*", "Gardener's machine controller manager", "its instance"),
)
