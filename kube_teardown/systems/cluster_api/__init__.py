"""Cluster API: a target, its workers and its control plane."""

from kube_teardown.controllers import Controller
from kube_teardown.systems.cluster_api.control_plane import ControlPlanes
from kube_teardown.systems.cluster_api.machines import Machines
from kube_teardown.systems.cluster_api.target import Targets

__all__ = ["CONTROLLERS", "ControlPlanes", "Machines", "Targets"]

CONTROLLERS = (Controller(r".*cluster\.x-k8s\.io(/.*)?", "Cluster API", "its instances and infrastructure"),)
