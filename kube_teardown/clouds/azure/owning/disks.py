"""Disks. Their tags name a volume and no cluster, so a disk is ours only by a handle or a claim's UID."""

from kube_teardown.clouds.azure import kinds
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.reading import VOLUME_TAG, holders, why_lent
from kube_teardown.clouds.resources import Ownership, Role


def enter(ledger: Ledger) -> None:
    survey, scope = ledger.survey, ledger.scope
    named = scope.doomed_disks | scope.kept_disks
    volumes = scope.kept_volume_names | {f"pvc-{uid}" for uid in survey.evidence.doomed_claims}
    for disk in survey.found.of(kinds.DISK):
        if disk.id in named or disk.tags.get(VOLUME_TAG) in volumes:
            lent = why_lent(disk, survey)
            # In a plan, the driver has yet to detach it.
            ours = () if survey.evidence.nodes_are_pending else filter(survey.is_ours, holders(disk))
            ownership = Ownership(foreign=lent, shared=lent, is_lent=bool(lent))
            ledger.add(disk, Role.DISK, ownership, attached_to=tuple(ours))
        else:
            ledger.add(disk, Role.DISK, None)
