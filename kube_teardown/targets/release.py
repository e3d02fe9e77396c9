"""Letting go of a cluster: our fence, finalizers, pause and record come away, and nothing else."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.report import Named
from kube_teardown.tables import order
from kube_teardown.targets import control_plane, expiry, fence, formats, notes, registration, siblings
from kube_teardown.targets.cluster import Cluster, identity
from kube_teardown.targets.managed import ManagedCluster
from kube_teardown.targets.stored_record import StoredRecord

DROPPED = "that the server has dropped the fence"
_SECRET_NAME = re.compile(r"secret|token|passw|credential|key|auth|hook", re.IGNORECASE)
_SECRET_VALUE = re.compile(rf"^\s*[{{[]|\n|://([^/]*@|\S*\?)|{_SECRET_NAME.pattern}", re.IGNORECASE)
"""A copy of a whole object, as kubectl and others keep one; a file; an address with a user or a query; such a word."""


class Release(BaseModel):
    """What `release -o json` writes."""

    target: str
    outcome: Literal["released", "refused", "failed"] = "failed"
    message: str = ""
    cause: str = ""
    exit_code: int = 0
    was_being_deleted: bool = False
    record: Literal["", "gone", "terminating", "stays", "none"] = ""
    finished_steps: list[str] = []
    terminating: list[Named] = []
    not_checked: list[str] = []
    manifest: dict[str, Any] | None = None
    """The ManagedCluster that has gone, for `register`."""
    withheld: list[str] = []
    """The annotations that it lacks because they may hold secrets."""

    @property
    def is_done(self) -> bool:
        return self.outcome == "released"


def release(cluster: Cluster, say: Callable[[str], None], result: Release | None = None) -> None:
    """Fills in `result` as it goes, so that an error after the last write does not lose the spec."""
    result = result or Release(target=str(cluster.target))
    if not (record := cluster.stored):
        raise BadInputError(f"{cluster.target} stores no record, so there is nothing to release")
    try:
        cluster.lock.acquire(say)
        cluster.lock.settle(say)
        record.refresh()
        # The fence first: once the record is gone, nothing leads to the workload.
        was_fenced = _take_fence_down(cluster, say)
        with suppress(BadInputError):  # A record that is malformed can be let go too.
            if host := control_plane.host(cluster):
                host.release()
        _remember(record, result)
        record.release()
        say(f"released {cluster.target}")
        result.record, result.message = _fate(record)
        result.outcome = "released"
    finally:
        cluster.lock.release()
    if was_fenced:
        result.not_checked += _outwait_fence(cluster.workload)


def _remember(record: StoredRecord[Any], result: Release) -> None:
    result.was_being_deleted = record.is_being_deleted
    finished = record.noted(notes.FINISHED_STEPS)
    result.finished_steps = [step for step in order.with_finalizer() if step in finished]
    # The record of any other target is made by the next run.
    if isinstance(obj := record.obj, ManagedCluster) and record.target.type == "managed":
        annotations = registration.users_own(obj.annotations)
        annotations |= {key: obj.annotations[key] for key in expiry.extension_keys(obj.annotations)}
        theirs = (key for key in annotations if not key.startswith(notes.PREFIX))
        result.withheld = [key for key in theirs if _SECRET_NAME.search(key) or _SECRET_VALUE.search(annotations[key])]
        annotations = {key: value for key, value in annotations.items() if key not in result.withheld}
        metadata = {"name": obj.name, "labels": dict(obj.labels), "annotations": annotations}
        result.manifest = {
            "apiVersion": record.api.api_version(obj.type),
            "kind": obj.type.name,
            "metadata": {key: value for key, value in metadata.items() if value},
            "spec": obj.spec,
        }


def _fate(record: StoredRecord[Any]) -> tuple[Literal["gone", "terminating", "stays", "none"], str]:
    if not record.obj.uid:
        return "none", "It had no record."
    if not (now := record.api.reread(record.obj)):
        return "gone", f"Its record, {record.obj}, has gone."
    if now.terminating:
        held = ", ".join(now.finalizers)
        return "terminating", f"{now} is still being deleted, which cannot be taken back. It is held by: {held}."
    return "stays", f"{now} stays."


def _take_fence_down(cluster: Cluster, say: Callable[[str], None]) -> bool:
    """Returns whether it did."""
    try:
        _, workload = cluster.spec, cluster.workload
    except (BlockedError, RefusedError, BadInputError) as error:
        if cluster.record.is_being_deleted:
            say(
                f"warning: could not look for the fence ({error}); "
                "`teardown release context/NAME` takes it down once the cluster can be reached"
            )
        return False
    cluster.lock.extend([identity(workload).uid], workload, say)
    others = siblings.find(cluster, lambda other: formats.was_begun(other.subject.annotations))
    if other := next((other for other in others if other.is_being_deleted and other.needs_workload), None):
        say(f"left the fence up: {other.target} is the same cluster, and its teardown is not over")
    elif fence.take_down(workload):
        say("took the fence down")
        return True
    return False


def _outwait_fence(workload: Api) -> Iterator[str]:
    """Yields a line for `not_checked` unless the server is seen to drop the fence."""
    try:
        if not fence.stops_denying(workload.hurried()):
            yield f"{DROPPED}: it still denied after {fence.LOAD_SECONDS}s"
    except TeardownError as error:
        yield f"{DROPPED}: {error}"
