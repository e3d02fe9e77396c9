"""The real Karpenter with its kwok provider, which makes Nodes and no instances."""

from kube_teardown.sandbox.cluster import Cluster
from kube_teardown.sandbox.controllers.supplied import Requirement, Supplied
from kube_teardown.sandbox.objects import Object, dig, is_ready, new
from kube_teardown.sandbox.standins.base import Item, StandIn
from kube_teardown.sandbox.standins.karpenter import API, CLASS_APIS
from kube_teardown.sandbox.standins.machines import Host
from kube_teardown.sandbox.standins.nodes import node_status

REQUIRES = Requirement(
    "karpenter",
    ("karpenter",),
    ("nodepools.karpenter.sh", "nodeclaims.karpenter.sh", "kwoknodeclasses.karpenter.kwok.sh"),
)


class _Kwok(StandIn):
    """Makes the provider's Nodes Ready."""

    name = "kwok"
    watches = ("Node",)
    needs_node = needs_credentials = False

    def reconcile(self, item: Item, found: Object | None) -> None:
        if found and dig(found, "metadata", "labels", "kwok.x-k8s.io/node") and not dig(found, "status", "conditions"):
            self.set_status(found, node_status(True))


class RealKarpenter:
    def __init__(self, cluster: Cluster, supplied: Supplied):
        self._plane = cluster.workload
        supplied.install_crds(cluster.sandbox, self._plane)
        cluster.run(_Kwok(cluster.site))
        program = supplied.program(cluster.sandbox, "karpenter")
        flags = {"disable-leader-election": "true", "feature-gates": "StaticCapacity=true"}
        self._process = program.start(flags, {"KUBECONFIG": str(program.kubeconfig(self._plane))})

    def add_pool(self, name: str, count: int, class_kind: str = "KWOKNodeClass") -> list[Host]:
        api = CLASS_APIS[class_kind]
        self._plane.create(new(api, class_kind, name))
        of_class = {"group": api.partition("/")[0], "kind": class_kind, "name": name}
        size = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c-1x-amd64-linux"]}
        spec = {"nodeClassRef": of_class, "requirements": [size]}
        self._plane.create(new(API, "NodePool", name, spec={"replicas": count, "template": {"spec": spec}}))

        def joined() -> list[Host]:
            claims = self._plane.list("NodeClaim", labels=f"karpenter.sh/nodepool={name}")
            return [Host(each["metadata"]["name"], each["status"]["nodeName"]) for each in claims if is_ready(each)]

        self._process.wait_until(lambda: len(joined()) == count)
        return joined()
