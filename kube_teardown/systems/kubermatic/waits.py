"""What Kubermatic's machine controller waits for before it lets a deleted Machine go. It mostly only logs that."""

import json

from kube_teardown.diagnosis.case import Case, Cause, quote
from kube_teardown.kube.core import ATTACHMENTS
from kube_teardown.systems.kubermatic.kinds import KubermaticMachine

INSTANCE_FINALIZER = "machine-delete-finalizer"
INITIALIZERS = "machine-controller.kubermatic.io/initializers"
EXTERNAL = "its provider is external, so Kubermatic leaves its instance and its finalizer to someone else"
_BAD_ADVICE = ". Please manually delete"
"""The controller ends its message by advising to take the finalizer off, which would leave the instance running."""


def cause_of(case: Case, machine: KubermaticMachine) -> Cause | None:
    """The first that the controller would meet."""
    if machine.annotations.get(INITIALIZERS):
        reason = f"Kubermatic's machine controller ignores it while it has the annotation {INITIALIZERS}"
        return Cause(reason, "Check the initializers that it names, or remove it.")
    if INSTANCE_FINALIZER not in machine.finalizers:
        return None
    return _attached_volume(case, machine) or _failed_deletion(case, machine) or _external_instance(case, machine)


def _attached_volume(case: Case, machine: KubermaticMachine) -> Cause | None:
    if machine.provider.cloud_provider != "vsphere" or not (node := machine.status.node_ref):
        return None
    for attachment in case.look(ATTACHMENTS):
        if attachment.spec.node_name == node.name:
            error = f": {quote(failure.message)}" if (failure := attachment.status.detach_error) else ""
            reason = f"on vSphere, Kubermatic waits until no volume is attached to Node {node.name}"
            remedy = f"Let the CSI driver detach it; see: {case.kubectl('describe', on=attachment)}"
            return Cause(f"{reason}, and {attachment} remains{error}", remedy)
    return None


def _failed_deletion(case: Case, machine: KubermaticMachine) -> Cause | None:
    if machine.status.error_reason != "DeleteError":  # Any other is left from making the machine.
        return None
    said = quote((machine.status.error_message or "").partition(_BAD_ADVICE)[0])
    remedy = "Fix that cause; the machine controller keeps trying."
    if machine.provider.holds_keys:
        said = "its message is withheld, since it may quote the credentials in the Machine's spec"
        remedy += f" To read it: {case.kubectl('get', '-o', 'jsonpath={.status.errorMessage}')}"
    return Cause(f"Kubermatic failed to delete its instance: {said}", remedy)


def _external_instance(case: Case, machine: KubermaticMachine) -> Cause | None:
    if machine.provider.cloud_provider != "external":
        return None
    path = f"/metadata/finalizers/{machine.finalizers.index(INSTANCE_FINALIZER)}"
    patch = [{"op": "test", "path": path, "value": INSTANCE_FINALIZER}, {"op": "remove", "path": path}]
    command = case.kubectl("patch", "--type=json", "-p", json.dumps(patch, separators=(",", ":")))
    return Cause(EXTERNAL, f"Delete the instance, or have its owner do so. Once it is gone: {command}")
