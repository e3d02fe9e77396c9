"""Refuses a run that lacks a permission, and names every one that it lacks."""

from collections import defaultdict
from collections.abc import Sequence

from kube_teardown.errors import RefusedError
from kube_teardown.gate.step import Step
from kube_teardown.kube import access


def refuse_unless_permitted(steps: Sequence[Step]) -> None:
    cluster = steps[0].cluster
    due = (step for step in steps if step.is_pending or (step.is_repeated and cluster.uses_workload))
    needs = (need for step in due if step.can_look for need in step.needs())
    denied: dict[str, list[str]] = defaultdict(list)
    for need, verb in access.missing(needs):
        what = "/".join(filter(None, (need.kind.resource, need.subresource)))
        where = f" in {need.namespace}" if need.namespace else ""
        side = "workload" if need.api is cluster.connected else "management"
        if verb not in (verbs := denied[f"{what}{where} ({side} cluster)"]):
            verbs.append(verb)
    if denied:
        listed = "; ".join(f"{', '.join(verbs)} {what}" for what, verbs in denied.items())
        raise RefusedError(f"these permissions are missing: {listed}").because("forbidden")
