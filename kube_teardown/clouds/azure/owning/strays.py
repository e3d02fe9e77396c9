"""What some cluster's controller made, and nothing ties to this one. It is never deleted.

In a resource group that is the cluster's alone, each is reported as left over. Elsewhere it may be a neighbour's, and
is only counted.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from kube_teardown.clouds import policy
from kube_teardown.clouds.azure import kinds, reading
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.marks import BALANCER_NAME
from kube_teardown.clouds.azure.owning import balancers


def enter(ledger: Ledger, own_groups: Collection[str]) -> list[str]:
    """Returns the lines for `not_checked`."""
    counted: dict[str, list[str]] = defaultdict(list)
    for what, stray in _strays(ledger):
        if stray.id in ledger.verdicts or policy.why_spared(ledger.resources[stray.id]):
            continue
        if stray.group in own_groups or _served_only_us(ledger, stray):
            reason = "a controller made it, but no UID or handle proves it this cluster's; if it is, delete it yourself"
            ledger.keep(stray.id, reason, left_over=True)
        else:
            counted[what].append(stray.id)
    return [
        f"{what} that a controller made, and that no UID or handle ties to this cluster: {len(found)}, such as "
        f"{min(found)}. Any of them may be this cluster's"
        for what, found in counted.items()
    ]


def _strays(ledger: Ledger) -> Iterator[tuple[str, Resource]]:
    found = ledger.survey.found
    for disk in found.of(kinds.DISK):
        if reading.VOLUME_TAG in disk.tags and not (reading.holders(disk) or disk.is_going):
            yield "free disks", disk
    for address in found.of(kinds.ADDRESS):
        is_free = not (address.text("ipConfiguration", "id") or address.is_going)
        if is_free and reading.served_by(address) and re.search(BALANCER_NAME, address.name):
            yield "free public addresses", address
    for balancer in found.of(kinds.BALANCER):
        is_shared = any(balancers.stranger_in(ledger.survey, pool) for pool in balancer.parts(kinds.POOL))
        for frontend in balancer.parts(kinds.FRONTEND):
            if re.match(BALANCER_NAME, frontend.name) and (not is_shared or _served_only_us(ledger, frontend)):
                yield "frontends", frontend


def _served_only_us(ledger: Ledger, frontend: Resource) -> bool:
    """Whether a Service of ours had the address of this frontend, on which no other's rule is."""
    address, network = ledger.resources[frontend.id].name, frontend.text("subnet", "id")
    is_near = not network or network.startswith(f"{ledger.survey.network}/")
    if frontend.kind is not kinds.FRONTEND or address not in ledger.scope.doomed_load_balancers or not is_near:
        return False
    return all(ledger.goes(id) for id, each in ledger.resources.items() if frontend.id in each.uses)
