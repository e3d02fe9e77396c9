"""The fence goes up first, or controllers would make again what the next steps delete."""

import time
from collections.abc import Iterator

from kube_teardown import machines
from kube_teardown.clusters import fence, notes
from kube_teardown.clusters.notes import Notes
from kube_teardown.kube.access import Need
from kube_teardown.kube.core import CLAIMS, GATEWAYS, INGRESSES, SERVICES
from kube_teardown.kube.errors import AdmissionError, ForbiddenError
from kube_teardown.tasks.credentials_requests import CREDENTIALS_REQUESTS
from kube_teardown.tasks.image_registry import REGISTRY_CONFIGS
from kube_teardown.tasks.step import InClusterStep

CONFIRM_SECONDS = 15


class Fence(InClusterStep):
    name = "fence"

    @property
    def owed(self) -> bool:
        return self.record.needs_workload

    def guard(self) -> Notes:
        try:
            kept = fence.kept_steps(self.cluster.workload) if self.reachable else frozenset()
        except ForbiddenError:  # A plan can do without, and a run is refused for lack of the permission.
            return {}
        for step in sorted(step for step in kept if not self.cluster.keeps(step)):
            self.remark(f"an earlier teardown chose to keep {step}; `teardown release` forgets that")
        self.record.remember({notes.KEPT_STEPS: kept})
        return {notes.KEPT_STEPS: kept}

    def needs(self) -> Iterator[Need]:
        workload = self.cluster.workload
        if workload.version(fence.POLICIES):
            for kind in (fence.POLICIES, fence.BINDINGS):
                yield Need(workload, kind, "get list watch create patch delete", name=fence.NAME)
            yield Need(workload, SERVICES, "create", fence.PROBE_NAMESPACE)

    def put_up(self) -> None:
        workload = self.cluster.workload
        if not workload.version(fence.POLICIES):
            self._warn("this server has no ValidatingAdmissionPolicy")
            return
        kinds = [
            *(() if self.cluster.keeps("load-balancers") else (SERVICES, INGRESSES, GATEWAYS)),
            *(() if self.cluster.keeps("volumes") else (CLAIMS,)),
            *((REGISTRY_CONFIGS,) if self.record.finalizer("image-registry") else ()),
            CREDENTIALS_REQUESTS,
            *(kind for system in machines.systems(self.cluster) for kind in system.fenced),
        ]
        fence.put_up(workload, kinds, self.cluster.kept_steps)
        try:
            self._confirm()
        except AdmissionError as error:
            self.remark(f"the fence is up, but something else rejected the dry run that would confirm it: {error}")

    def _warn(self, cause: str) -> None:
        self.remark(f"{cause}, so what is deleted may be made again")
        if self.cluster.kept_steps:
            self.remark("with no fence, the choice to keep ends with this teardown; repeat it for any later one")
        self.record.note({notes.NOT_CHECKED: ["load balancers and claims made again after their step: no fence stood"]})

    def _confirm(self) -> None:
        # A server takes a moment to load a policy, and shows it in no object that could be watched.
        workload, until = self.cluster.workload, time.monotonic() + CONFIRM_SECONDS
        while not fence.holds(workload):
            if time.monotonic() > until:
                fence.take_down(workload)
                self._warn("this server does not enforce admission policies")
                return
            workload.brake.sleep(0.1)
