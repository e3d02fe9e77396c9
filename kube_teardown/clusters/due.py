"""A released import path of a flow's parameter."""

from kube_teardown.targets.due import Unattended

__all__ = ["Unattended"]
