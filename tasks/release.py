"""Letting go of a cluster: our fence, finalizers, pause and record come away, and nothing else."""

from collections.abc import Callable
from typing import Any

from kube_teardown.clusters import fence, notes, siblings
from kube_teardown.clusters.cluster import Cluster, identity
from kube_teardown.clusters.lock import Lock
from kube_teardown.clusters.record import Record
from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.options import Options


def release(record: Record[Any], options: Options, say: Callable[[str], None]) -> None:
    lock = Lock(record, "teardown release")
    try:
        lock.acquire(say)
        record.refresh()
        # The fence first: once the record is gone, nothing leads to the workload.
        _take_fence_down(record, options, lock, say)
        record.release()
        say(f"released {record.target}")
    finally:
        lock.release()


def _take_fence_down(record: Record[Any], options: Options, lock: Lock, say: Callable[[str], None]) -> None:
    try:
        cluster = Cluster(record, options)
        workload = cluster.workload
    except (BlockedError, RefusedError, BadInputError) as error:
        if record.obj.terminating:
            say(
                f"warning: could not look for the fence ({error}); "
                "`teardown release context/NAME` takes it down once the cluster can be reached"
            )
        return
    lock.extend([identity(workload).uid], workload, say)
    others = siblings.find(cluster, lambda obj: obj.terminating and notes.FORMAT in obj.annotations)
    if other := next((other for other in others if other.needs_workload), None):
        say(f"left the fence up: {other.target} is the same cluster, and its teardown is not over")
    elif fence.take_down(workload):
        say("took the fence down")
