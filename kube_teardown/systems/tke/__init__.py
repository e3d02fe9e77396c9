"""TKE: the machines of a cluster."""

from kube_teardown.systems.tke.machines import Machines

__all__ = ["Machines"]
