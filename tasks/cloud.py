"""What the cluster owns in the cloud and its controllers left, while the credentials still exist."""

from collections.abc import Iterable
from functools import cached_property

from kube_teardown import clouds
from kube_teardown.clouds import protocol
from kube_teardown.clusters import notes
from kube_teardown.clusters.notes import OVERFLOW, Notes
from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.findings import Finding
from kube_teardown.kube.core import NODES
from kube_teardown.kube.view import View
from kube_teardown.tasks.step import Step

SAMPLE = 20
"""So many of the cluster's instances are enough to find its network."""


class Cloud(Step):
    name = "cloud"
    polls = True

    def guard(self) -> Notes:
        """The instances show which network is ours, and they will be gone when this step's turn comes."""
        if not self.cluster.spec.cloud:
            return {}
        instances = self.record.noted(notes.INSTANCES) or self._sample_instances()
        self.record.remember({notes.INSTANCES: instances})
        try:
            network = self._cloud.locate(self._evidence())
        except (BlockedError, TransientError) as error:
            self.remark(f"the cloud could not be asked beforehand: {error}")
            network = None
        return {notes.INSTANCES: instances, notes.NETWORK: [network] if network else []}

    def _sample_instances(self) -> Iterable[str]:
        if not self.record.needs_workload or self.cluster.options.workload_gone:
            return ()
        nodes, _ = next(self.cluster.workload.pages(NODES))
        return [node.spec.provider_id for node in nodes if node.spec.provider_id][:SAMPLE]

    def find(self, view: View) -> list[Finding]:
        if not self.cluster.spec.cloud:
            return []
        try:
            return self._cloud.find(self._evidence())
        except BlockedError:
            self.__dict__.pop("_cloud", None)  # Read the Secret again next time: the user may mend it.
            raise

    def conclude(self, found: list[Finding]) -> None:
        if self.cluster.spec.cloud:
            self.remark(self._cloud.describe())

    @cached_property
    def _cloud(self) -> protocol.Cloud:
        assert self.cluster.spec.cloud
        return clouds.connect(self.cluster.spec.cloud, self.record.cloud_credentials())

    def _evidence(self) -> protocol.Evidence:
        cluster, noted = self.cluster, self.record.noted
        kept_disks, kept_load_balancers = noted(notes.KEPT_DISKS), noted(notes.KEPT_LOAD_BALANCERS)
        return protocol.Evidence(
            network=min(noted(notes.NETWORK), default=None),
            nodes=noted(notes.INSTANCES) - {OVERFLOW},
            machines=noted(notes.MACHINES) - {OVERFLOW},
            nodes_stay=self.record.in_workload,
            # If not all that is kept could be noted, any of them might be.
            keep_load_balancers=cluster.keeps("load-balancers") or OVERFLOW in kept_load_balancers,
            kept_load_balancers=kept_load_balancers,
            keep_volumes=cluster.keeps("volumes") or OVERFLOW in kept_disks,
            doomed_disks=noted(notes.DOOMED_DISKS) - {OVERFLOW},
            kept_disks=kept_disks,
            delete_orphan_disks=cluster.options.delete_orphan_disks,
        )
