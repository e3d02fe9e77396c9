"""Kubermatic: its Cluster as a target and a record, and its machines."""

from kube_teardown.controllers import Controller
from kube_teardown.systems.kubermatic.machines import Machines
from kube_teardown.systems.kubermatic.target import Targets

__all__ = ["CONTROLLERS", "Machines", "Targets"]

CONTROLLERS = (
    Controller(r"machine-(node-)?delete-finalizer", "Kubermatic's machine controller", "its instance"),
    Controller(r"kubermatic\.(k8c\.)?io/.*", "Kubermatic's controller", "what Kubermatic made for the cluster"),
)
