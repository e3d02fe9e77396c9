"""The lock that allows one run at a time on a cluster."""

from collections.abc import Callable, Iterable

from kube_teardown.kube.access import Need
from kube_teardown.kube.api import Api

Say = Callable[[str], None]


class Lock:
    """The lock of a target that has none: it excludes nobody."""

    def needs(self) -> Iterable[Need]:
        return ()

    def acquire(self, say: Say) -> None:
        """Takes the record's own lock, or refuses."""

    def extend(self, uids: Iterable[str], workload: Api | None, say: Say) -> list[str]:
        """Also locks out runs that reach the cluster by another record. Returns lines for `not_checked`."""
        return []

    def settle(self, say: Say) -> None:
        """Completes `acquire` for a caller that may write without calling `extend`."""

    def has_changed_hands(self) -> bool:
        """Whether another run had it since this was last asked. What was seen before that may be out of date."""
        return False

    def leave_workload(self) -> None:
        """Gives up what is held in the workload cluster, whose API server may be about to go."""

    def release(self) -> None: ...

    def abandon(self) -> None:
        """Lets the lock run out, for when a write of ours may still be under way."""
