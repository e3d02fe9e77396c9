"""Whether a binding's target group holds others' targets, which its controller would take out with the binding."""

from kube_teardown import clouds
from kube_teardown.clouds.protocol import Cloud
from kube_teardown.kube.core import NODES, PODS
from kube_teardown.lazy import asked_once
from kube_teardown.operators.operator import External
from kube_teardown.targets.cluster import Cluster


class TargetGroups:
    def __init__(self, cluster: Cluster):
        self._cluster = cluster
        self._strangers: dict[str, set[str] | None] = {}
        """By group, as first seen, before any pod was deleted. None where the cloud could not tell."""

    def strangers_in(self, binding: External) -> set[str]:
        group = binding.id
        if not binding.empties_group or binding.obj.terminating:
            return set()
        if group not in self._strangers:
            targets = self._cloud.targets(group) if self._cloud else None
            self._strangers[group] = None if targets is None else set(targets) - self._ours(binding.obj.namespace)
        return self._strangers[group] or set()

    def doubt(self, binding: External) -> str:
        """For `not_checked`. Call it after `strangers_in`."""
        if not binding.empties_group or self._strangers.get(binding.id, set()) is not None:
            return ""
        cause = "the cloud would not say" if self._cloud else "no cloud is named"
        return f"whether {binding.obj} took others' targets out of its target group: {cause}"

    def _ours(self, namespace: str) -> set[str]:
        api = self._cluster.workload
        nodes = api.list(NODES)
        addresses = (each.address for node in nodes for each in node.status.addresses or ())
        pods = (pod.status.pod_ip for page, _ in api.pages(PODS, namespace) for pod in page)
        return {*(node.spec.provider_id.rpartition("/")[2] for node in nodes), *addresses, *pods}

    @asked_once
    def _cloud(self) -> Cloud | None:
        cluster = self._cluster
        spec = cluster.spec.cloud
        return clouds.connect(spec, cluster.record.cloud_credentials(), cluster.ctx) if spec else None
