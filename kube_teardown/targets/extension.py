"""`extend`: a promise that no sweep takes the cluster before a certain time."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from kube_teardown import durations
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube import lease
from kube_teardown.kube.api import Body
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.targets import due, expiry, formats, notes, siblings
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.formats import EXTENDED_UNTIL
from kube_teardown.targets.managed import ManagedCluster, ManagedRecord
from kube_teardown.targets.stored_record import StoredRecord

MANAGER = "kube-teardown-extend"


class Extension(BaseModel):
    """What `extend -o json` prints."""

    target: str
    expires_at: datetime | None = None
    """None if it has no ttl."""
    extended_until: datetime | None = None
    """It lives until then whatever its ttl becomes."""
    changed: bool = False
    """Whether it now expires later than it did."""
    message: str = ""
    cause: str = ""
    exit_code: int = 0


def extend(cluster: Cluster, duration: str) -> Extension:
    """Stores the time even if the ttl ends later, since that may be lowered."""
    record = cluster.stored
    if not isinstance(record, ManagedRecord) or not record.obj.uid:
        raise BadInputError(
            f"{cluster.target} has no ttl to extend: only a ManagedCluster expires. "
            "If one stands for this cluster, extend that one; `teardown status` lists them"
        )
    # The server tells its time in whole seconds.
    until = record.api.transport.now().replace(microsecond=0) + timedelta(seconds=durations.parse(duration) + 2)
    _refuse_if_too_late(record)
    before = expiry.expires_at(record)
    _store(record, until)
    after = expiry.expires_at(record)
    return Extension(
        target=str(cluster.target),
        expires_at=after,
        extended_until=expiry.extended_until(record),
        changed=after != before,
        message=_sentence(record, before, after),
    )


def hold_sweep_to_it(cluster: Cluster, record: StoredRecord[Any], others: list[StoredRecord[Any]]) -> None:
    """Refuses a sweep's run unless the record is due, now and at the write that begins its teardown.

    `others` are the records beside it. An extension of another record of the same cluster counts too.
    """
    due.refuse_unless_due(record)
    record.before_beginning = lambda: due.refuse_unless_due(record)
    if not record.is_being_deleted and any(map(_is_extended, others)):
        for other in siblings.find(cluster, _is_extended):
            raise RefusedError(f"{other.target} is the same cluster, and has been extended").because("not-due")


def _is_extended(record: StoredRecord[Any]) -> bool:
    try:
        return bool((until := expiry.extended_until(record)) and until > record.api.transport.now())
    except BadInputError:
        return True


def _store(record: ManagedRecord, until: datetime) -> None:
    """Writes only the version that was checked. A sweep's run begins in the same way, so one of the two loses."""

    def extended(current: ManagedCluster) -> Body | None:
        record.obj = current
        _refuse_if_too_late(record)
        stored, latest = current.annotations, max(until, expiry.extended_until(record) or until)
        annotations = expiry.replacing(stored, EXTENDED_UNTIL.key, latest)
        annotations |= {note.key: note.extended(stored, new) for note, new in formats.needing(EXTENDED_UNTIL).items()}
        return {"metadata": {"annotations": annotations | {notes.FORMAT: "2"}}}

    if not (edited := record.api.edit(record.obj, extended)):
        raise NoSuchTargetError(f"{record.target} does not exist any more")
    record.obj = edited
    # An older `register` would take the format off, were it the only owner, and an older sweep then the cluster.
    metadata = {"name": edited.name, "uid": edited.uid, "annotations": {notes.FORMAT: "2"}}
    record.api.apply(edited.type, {"metadata": metadata}, manager=MANAGER)


def _refuse_if_too_late(record: ManagedRecord) -> None:
    formats.refuse_unknown(record.obj)
    if record.is_being_deleted or formats.was_begun(record.annotations):
        raise RefusedError(
            f"it is too late to extend {record.target}: it is being deleted. To save what is left, "
            f"stop any run, then `teardown release {record.target}` and register it again"
        ).because("being-deleted")
    with suppress(ForbiddenError):  # The guarded write keeps the promise without it.
        if holder := lease.holder(record.api, record.lease_name):
            raise RefusedError(
                f"it is too late to extend {record.target}: {holder} holds its Lease, and is about to delete it"
            ).because("lease-held")


def _sentence(record: ManagedRecord, before: datetime | None, after: datetime | None) -> str:
    if not after:
        return "has no ttl, so it does not expire; should it get one, the extension holds"
    when = f"{expiry.show(after)}, in {durations.show((after - record.api.transport.now()).total_seconds())}"
    return f"extended: it expires at {when}" if after != before else f"lives longer already: it expires at {when}"
