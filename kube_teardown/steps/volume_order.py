"""The order within `volumes`: what serves storage from inside the cluster goes after what it serves."""

from collections import defaultdict
from collections.abc import Iterable

from kube_teardown.keeping import storage
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube.core import Claim

MOST_LAYERS = 5
"""Ends the search where two servers store their data on each other."""
CONTROLLERS_OWN = MOST_LAYERS + 2


def stages(kept: Kept, last: Iterable[Claim]) -> dict[str, int]:
    """The stage of each claim and volume, by UID. `last` are the claims of controllers that all others need."""
    contents = kept.contents
    found: dict[str, int] = defaultdict(int)
    claims = {volume.uid: claim for volume in contents.volumes if (claim := contents.claim_of(volume))}
    leaving = [v for v in contents.volumes if not kept.keeps(claims.get(v.uid, v))]
    served = {volume.uid: kept.servers.pods(volume) for volume in leaving if storage.may_be_served(volume)}
    if not all(served.values()):
        # Its server is unknown, and may keep its data on any disk.
        found |= {claim.uid: 1 for uid, claim in claims.items() if uid not in served}
    found |= {claim.uid: CONTROLLERS_OWN for claim in last}
    for _ in range(MOST_LAYERS if any(served.values()) else 0):
        before = defaultdict(int, found)
        for uid, pods in served.items():
            above = before[claims[uid].uid] if uid in claims else 0
            for claim in (claim for pod in pods for claim in contents.claims_of(pod)):
                found[claim.uid] = max(found[claim.uid], above + 1)
    found |= {uid: found[claim.uid] for uid, claim in claims.items()}
    return found
