"""Karpenter's own drain: which pods it waits for, and what keeps it from evicting them."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from kube_teardown import durations
from kube_teardown.kube import eviction
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import Pod, PodSpec
from kube_teardown.kube.objects import Kind, Model
from kube_teardown.kube.view import View
from kube_teardown.targets import signs

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
TAINT = "karpenter.sh/disrupted"


class _Toleration(Model):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    @property
    def covers_the_taint(self) -> bool:
        is_about_it = self.key in ("", TAINT) and self.effect in ("", "NoSchedule")
        return is_about_it and (self.operator == "Exists" or not self.value)


class _Spec(PodSpec):
    tolerations: tuple[_Toleration, ...] = ()


class _Pod(Pod):
    spec: _Spec


_PODS = Kind("Pod", "", "pods", _Pod, bulky=True)


def is_undisturbed(pod: Pod, now: datetime) -> bool:
    """Whether `do-not-disrupt` is in force. Its value may be a duration, which counts from the pod's start."""
    if not (_is_running(pod) and signs.is_set(pod, DO_NOT_DISRUPT)):
        return False
    with suppress(ValueError):
        lasts = timedelta(seconds=durations.parse(pod.annotations.get(DO_NOT_DISRUPT, "")))
        return not pod.status.start_time or now < pod.status.start_time + lasts
    return True


def holders(api: Api, view: View, nodes: set[str]) -> Iterator[tuple[Pod, str]]:
    """The pods on these Nodes that Karpenter waits for and cannot evict, each with what holds it."""
    for pod in view.list(api, _PODS, where=_is_drained) if nodes else ():
        if pod.spec.node_name not in nodes:
            continue
        if budgets := eviction.blocking(view.list(api, eviction.BUDGETS), pod):
            yield pod, str(budgets[0])
        elif is_undisturbed(pod, api.transport.now()):
            yield pod, DO_NOT_DISRUPT


def _is_running(pod: Pod) -> bool:
    return not pod.terminating and pod.status.phase not in ("Succeeded", "Failed")


def _is_drained(pod: _Pod) -> bool:
    """Unlike kubectl, Karpenter drains a DaemonSet's pods too."""
    is_mirror = any(owner.kind == "Node" for owner in pod.metadata.owner_references)
    return _is_running(pod) and not is_mirror and not any(each.covers_the_taint for each in pod.spec.tolerations)
