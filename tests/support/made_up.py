"""Two steps and a system that the product does not know. The tests add them through the tables alone."""

from typing import ClassVar

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.core import CONFIG_MAPS
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.spec import ClusterSpec, ControlPlaneSpec
from kube_teardown.steps.in_cluster import InClusterStep
from kube_teardown.tables.order import StepEntry
from kube_teardown.tables.systems import SystemEntry
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.control_plane import ControlPlane
from kube_teardown.targets.target_type import TargetType

LABEL = "example.com/booking"


class Bookings(Step):
    """Deletes the ConfigMaps with our label."""

    looks_inside = True

    def needs(self):
        return [Need(self.cluster.workload, CONFIG_MAPS, f"{READ} delete")]

    def find(self, view):
        workload = self.cluster.workload
        return [findings.delete(workload, each) for each in view.list(workload, CONFIG_MAPS, labels=LABEL)]


class Accounts(InClusterStep):
    """Deletes the ServiceAccounts with our label, a kind that the keeper does not read."""

    kinds = (Kind("ServiceAccount", "", "serviceaccounts", Object),)

    def candidates(self, kept, view):
        workload = self.cluster.workload
        return [findings.delete(workload, each) for each in view.list(workload, self.kinds[0], labels=LABEL)]


IN_CLUSTER_STEP = StepEntry(30, "accounts", f"{__name__}:Accounts", needs_workload=True)
STEP = StepEntry(35, "bookings", f"{__name__}:Bookings", needs_workload=True)


class Targets(TargetType):
    """`shed/REGION/NAME` has no record, no lock, no workload and no management cluster."""

    def open(self, target, options, ctx):
        return Cluster(target, options, ctx, ClusterSpec(control_plane=ControlPlaneSpec(type="shed")))


class ControlPlanes(ControlPlane):
    standing: ClassVar = set()

    def find(self, view):
        if (name := self.cluster.target.name) in self.standing:
            yield Finding("Shed", name, "delete", act=lambda: self.standing.discard(name))


SYSTEM = SystemEntry("shed", __name__, "REGION/NAME", "a shed", name_pattern=r"\w+", control_plane=True)
