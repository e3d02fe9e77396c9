"""Letting go of a cluster: our fence, finalizers, pause and record come away, and nothing else."""

from collections.abc import Callable
from contextlib import suppress

from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.targets import control_plane, fence, formats, siblings
from kube_teardown.targets.cluster import Cluster, identity


def release(cluster: Cluster, say: Callable[[str], None]) -> None:
    if not (record := cluster.stored):
        raise BadInputError(f"{cluster.target} stores no record, so there is nothing to release")
    try:
        cluster.lock.acquire(say)
        record.refresh()
        # The fence first: once the record is gone, nothing leads to the workload.
        _take_fence_down(cluster, say)
        with suppress(BadInputError):  # A record that is malformed can be let go too.
            if host := control_plane.host(cluster):
                host.release()
        record.release()
        say(f"released {cluster.target}")
    finally:
        cluster.lock.release()


def _take_fence_down(cluster: Cluster, say: Callable[[str], None]) -> None:
    try:
        _, workload = cluster.spec, cluster.workload
    except (BlockedError, RefusedError, BadInputError) as error:
        if cluster.record.is_being_deleted:
            say(
                f"warning: could not look for the fence ({error}); "
                "`teardown release context/NAME` takes it down once the cluster can be reached"
            )
        return
    cluster.lock.extend([identity(workload).uid], workload, say)
    others = siblings.find(cluster, lambda other: formats.was_begun(other.subject.annotations))
    if other := next((other for other in others if other.is_being_deleted and other.needs_workload), None):
        say(f"left the fence up: {other.target} is the same cluster, and its teardown is not over")
    elif fence.take_down(workload):
        say("took the fence down")
