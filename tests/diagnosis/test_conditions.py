from contextlib import closing
from datetime import UTC, datetime

import pytest

from kube_teardown import findings
from kube_teardown.diagnosis import blockers, conditions
from kube_teardown.diagnosis.case import LONGEST_QUOTE
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.sandbox.objects import new
from kube_teardown.targets import lookup
from tests.support.direct import context_for, options_for

DELETED = datetime(2026, 3, 2, tzinfo=UTC)
BEFORE, AFTER = "2026-03-01T00:00:00Z", "2026-03-03T00:00:00Z"


def condition(type, status, reason="", message="", at=AFTER):
    return {"type": type, "status": status, "reason": reason, "message": message, "lastTransitionTime": at}


NOISE = [
    condition("Available", "True", "Ready", "no errors"),
    condition("Paused", "False", "NotPaused"),
    condition("Removed", "False"),
    condition("UpToDate", "False", "NotUpToDate", "Version v1.33 is wanted"),
    condition("Launched", "False", "LaunchFailed", "no capacity", at=BEFORE),
    condition("Degraded", "False", "Removed", "The registry is removed"),
]
DELETING = condition("Deleting", "True", "DrainingNode", "Pod shop/db-0 cannot be evicted")


@pytest.mark.parametrize(
    ("given", "quoted"),
    [
        ([condition("Deleting", "False", "NotDeleting"), condition("Drained", "True", "Drained")], []),
        (
            [condition("Ready", "False", "NotReady", "* Deleting: in progress"), DELETING],
            ["Deleting is True: DrainingNode: Pod shop/db-0 cannot be evicted"],
        ),
        (
            [condition("Drained", "Unknown", "Draining", "Draining"), condition("VolumesDetached", "False", "Late")],
            ["Drained is Unknown: Draining", "VolumesDetached is False: Late"],
        ),
        ([condition("InstanceTerminating", "True", "InstanceTerminating")], ["InstanceTerminating is True"]),
        (
            [condition("CredentialsDeprovisionFailure", "True", "Failure", "no root Secret", at=BEFORE)],
            ["CredentialsDeprovisionFailure is True: Failure: no root Secret"],
        ),
        (
            [condition("StorageExists", "Unknown", "AccessDenied", "status 403")],
            ["StorageExists is Unknown: AccessDenied: status 403"],
        ),
        (
            [condition("Synced", "False", "Retry", "delete refused", at=BEFORE)],
            ["Synced is False: Retry: delete refused"],
        ),
        (
            [condition(f"Drained{n}", "False", "No") for n in range(9)],
            [f"Drained{n} is False: No" for n in range(conditions.MOST_QUOTED)],
        ),
        (["text", None, {"type": "Deleting", "status": True}, {"message": "cannot delete"}], []),
    ],
)
def test_only_the_telling_conditions_are_quoted(given, quoted):
    found = conditions.in_status({"phase": "Deleting", "conditions": [*NOISE, *given]})

    assert [conditions.sentence(each) for each in conditions.telling(found, DELETED)] == quoted


def test_a_blocker_quotes_conditions_in_one_bounded_line_and_never_those_of_a_secret_object(cluster):
    # A kind whose CRD is always the sandbox's own, which takes any status.
    group, served_as = "infrastructure.cluster.x-k8s.io", "AzureManagedMachinePool"
    machines = Kind(served_as, group, "azuremanagedmachinepools", Object, ("v1beta2",))
    plane, machine = cluster.management, new(f"{group}/v1beta2", served_as, "default/worker")
    machine["metadata"]["finalizers"] = ["example.com/held"]
    plane.create(machine)
    long = DELETING | {"message": "Drain not completed:\n* Pod shop/db-0\n" + "x" * 9000}
    plane.patch(served_as, "default/worker", {"status": {"v1beta2": {"conditions": [long]}}}, "status")
    plane.delete(served_as, "default/worker")

    options = options_for(cluster.sandbox)
    with closing(lookup.open_cluster(cluster.target, options, context_for(options))) as opened:
        finding = findings.delete(opened.management, opened.management.get(machines, "worker", "default"))
        (shown,) = blockers.explain(opened, [finding])
        finding.secret = True
        (withheld,) = blockers.explain(opened, [finding])

    start, _, quoted = shown.reason.partition("; condition ")
    assert quoted.startswith("Deleting is True: DrainingNode: Drain not completed: * Pod shop/db-0 xxx")
    assert len(quoted) == LONGEST_QUOTE + len("...")
    assert withheld.reason == start
