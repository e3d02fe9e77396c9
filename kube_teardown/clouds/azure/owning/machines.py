"""The cluster's machines. None is ended here: they hold disks and routes, and one that outlives `nodes` is named."""

from kube_teardown.clouds.azure.kinds import Json, Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.policy import Verdict
from kube_teardown.clouds.resources import Ownership, Role


def enter(ledger: Ledger) -> None:
    evidence, scope = ledger.survey.evidence, ledger.scope
    for id, machine in ledger.survey.machines.items():
        ledger.add(machine, Role.INSTANCE, Ownership(), takes=tuple(disks_taken_by(machine)))
        if machine.is_going:
            ledger.verdicts[id] = Verdict("wait", "Azure is deleting it")
        elif id in scope.machines and evidence.nodes_are_pending:
            ledger.verdicts[id] = Verdict("wait", "its machine's controller ends it")
        elif id in scope.ending_with_control_plane and ledger.goes(id):
            ledger.keep(id, "it goes with the control plane, whose own system deletes it")
        elif id in scope.machines and id not in scope.ending_with_control_plane:
            ledger.keep(id, "it has outlived its machine, and no virtual machine is ended here", left_over=True)
        elif ledger.goes(id):
            ledger.keep(id, "it runs one of the cluster's Nodes, and no virtual machine is ended here", left_over=True)


def disks_taken_by(machine: Resource) -> dict[str, str]:
    """By id, where in its storage profile each disk is that Azure deletes with it."""
    data: list[Json] = machine.values("storageProfile", "dataDisks")
    places = [(each, "osDisk") for each in machine.values("storageProfile", "osDisk")]
    places += ((each, f"dataDisks[{number}]") for number, each in enumerate(data))
    return {
        id.lower(): place
        for disk, place in places
        if disk.get("deleteOption") == "Delete" and (id := (disk.get("managedDisk") or {}).get("id"))
    }
