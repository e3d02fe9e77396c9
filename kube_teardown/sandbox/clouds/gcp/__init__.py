"""A stand-in for Google's Compute API on loopback, and for what Google's controllers make in it."""

from kube_teardown.sandbox.clouds.gcp.account import GcpAccount
from kube_teardown.sandbox.clouds.gcp.sandbox import GcpSandbox

__all__ = ["GcpAccount", "GcpSandbox"]
