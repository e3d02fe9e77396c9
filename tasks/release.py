"""Letting go of a cluster: our fence, finalizers, pause and record come away, and nothing else."""

from collections.abc import Callable
from typing import Any

from kube_teardown.clusters import fence
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.record import Record
from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.kube.lease import Lease
from kube_teardown.options import Options


def release(record: Record[Any], options: Options, say: Callable[[str], None]) -> None:
    lease = Lease(record.api, record.lease_name, "teardown release")
    lease.acquire(say)
    try:
        record.refresh()
        # The fence first: once the record is gone, nothing leads to the workload.
        _take_fence_down(record, options, say)
        record.release()
        say(f"released {record.target}")
    finally:
        lease.release()


def _take_fence_down(record: Record[Any], options: Options, say: Callable[[str], None]) -> None:
    try:
        workload = Cluster(record, options).workload
    except (BlockedError, RefusedError, BadInputError) as error:
        if record.obj.terminating:
            say(
                f"warning: could not look for the fence ({error}); "
                "`teardown release context/NAME` takes it down once the cluster can be reached"
            )
        return
    if fence.take_down(workload):
        say("took the fence down")
