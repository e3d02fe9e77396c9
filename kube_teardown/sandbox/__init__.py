"""Real control planes with stand-in controllers and a stand-in cloud, for the demo, tests and benchmarks."""

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.sandbox import Sandbox

__all__ = ["Cluster", "Plane", "Sandbox"]
