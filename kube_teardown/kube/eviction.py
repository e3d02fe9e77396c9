"""What a drain needs: which pods it moves, the budgets that cover them, and the Eviction API."""

from collections.abc import Iterable

from pydantic import Field

from kube_teardown.kube.api import Api
from kube_teardown.kube.core import PODS, LabelSelector, Pod
from kube_teardown.kube.errors import ConflictError, NotFoundError
from kube_teardown.kube.objects import Kind, Model, Object


class _BudgetSpec(Model):
    selector: LabelSelector | None = None
    """None selects no pod; an empty one selects all in the namespace."""


class _BudgetStatus(Model):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Object):
    spec: _BudgetSpec = Field(default_factory=_BudgetSpec)
    status: _BudgetStatus = Field(default_factory=_BudgetStatus)

    def covers(self, pod: Pod) -> bool:
        selector = self.spec.selector
        return self.namespace == pod.namespace and selector is not None and selector.matches(pod.labels)


BUDGETS = Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets", Budget)


def why_it_stays(pod: Pod) -> str:
    """Says why a drain leaves the pod alone. Empty for a pod that it evicts."""
    if "kubernetes.io/config.mirror" in pod.annotations:
        return "it is a mirror pod"
    if any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references):
        return "it belongs to a DaemonSet"
    return ""


def blocking(budgets: Iterable[Budget], pod: Pod) -> list[Budget]:
    """Returns the budgets that stop the pod's eviction. If several cover it, all do, whatever they allow."""
    covering = [budget for budget in budgets if budget.covers(pod)]
    return covering if len(covering) > 1 else [b for b in covering if b.status.disruptions_allowed < 1]


def evict(api: Api, pod: Pod) -> None:
    """Evicts the pod, guarded by its UID. A pod that is already gone is no error."""
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    try:
        api.request("POST", api.path(PODS, pod.namespace, pod.name, "eviction"), body=body)
    except (NotFoundError, ConflictError):
        if api.reread(pod):
            raise
