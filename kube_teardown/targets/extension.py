"""`extend`: a promise that no sweep takes the cluster before a certain time."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from kube_teardown import durations
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError, TeardownError
from kube_teardown.kube import lease
from kube_teardown.kube.api import Body
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.targets import due, expiry, formats, lookup, notes, siblings
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.formats import EXTENDED_UNTIL
from kube_teardown.targets.live_runs import LiveRuns
from kube_teardown.targets.managed import ManagedCluster, ManagedRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target

MANAGER = "kube-teardown-extend"
ASK_SECONDS = 10
OTHERS = "whether another record of this cluster is being torn down"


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
    not_checked: list[str] = []
    cause: str = ""
    exit_code: int = 0


def extend(target: str, duration: str, options: Options, ctx: RunContext) -> Extension:
    """Stores the time even if the ttl ends later, since that may be lowered."""
    with lookup.suggesting(target, options):
        is_managed = Target.parse(target).type == "managed"
    if not is_managed or not isinstance(record := lookup.open_cluster(target, options, ctx).stored, ManagedRecord):
        raise BadInputError(
            f"{target} has no ttl to extend: only a ManagedCluster expires. "
            "If one stands for this cluster, extend that one; `teardown status` lists them"
        )
    # The server tells its time in whole seconds.
    until = record.api.transport.now().replace(microsecond=0) + timedelta(seconds=durations.parse(duration) + 2)
    _refuse_if_too_late(record)
    before = expiry.expires_at(record)
    store(record, until)
    not_checked = _refuse_for_other_records(record, options)
    after = expiry.expires_at(record)
    return Extension(
        target=str(record.target),
        expires_at=after,
        extended_until=expiry.extended_until(record),
        changed=after != before,
        message=_sentence(record, before, after),
        not_checked=not_checked,
    )


def hold_sweep_to_it(cluster: Cluster, record: StoredRecord[Any], others: list[StoredRecord[Any]]) -> None:
    """Refuses a sweep's run unless the record is due: now, once it has the Leases, and at its first write.

    `others` are the records beside it. An extension of another record of the same cluster counts too.
    """

    def once_locked() -> None:
        record.refresh()
        _refuse_if_spared(cluster, record, due.candidates(record.api))

    _refuse_if_spared(cluster, record, others)
    cluster.once_locked, record.before_beginning = once_locked, lambda: due.refuse_unless_due(record)


def _refuse_if_spared(cluster: Cluster, record: StoredRecord[Any], others: list[StoredRecord[Any]]) -> None:
    due.refuse_unless_due(record)
    if not record.is_being_deleted and any(map(_is_extended, others)):
        for other in siblings.find(cluster, _is_extended):
            raise RefusedError(f"{other.target} is the same cluster, and has been extended").because("not-due")


def _is_extended(record: StoredRecord[Any]) -> bool:
    try:
        return bool((until := expiry.extended_until(record)) and until > record.api.transport.now())
    except BadInputError:
        return True


def store(record: ManagedRecord, until: datetime) -> None:
    """Writes only the version that was checked. A sweep's run begins in the same way, so one of the two loses."""

    def extended(current: ManagedCluster) -> Body | None:
        record.obj = current
        _refuse_if_too_late(record)
        stored = current.annotations
        annotations = expiry.extending(stored, until)
        annotations |= {note.key: note.extended(stored, new) for note, new in formats.needing(EXTENDED_UNTIL).items()}
        return {"metadata": {"annotations": annotations | {notes.FORMAT: "2"}}}

    if not (edited := record.api.edit(record.obj, extended)):
        raise NoSuchTargetError(f"{record.target} does not exist any more")
    # An older `register` would take the format off, were it the only owner, and an older sweep then the cluster.
    metadata = {"name": edited.name, "uid": edited.uid, "annotations": {notes.FORMAT: "2"}}
    record.obj = record.api.apply(edited.type, {"metadata": metadata}, manager=MANAGER)


def _refuse_if_too_late(record: ManagedRecord) -> None:
    formats.refuse_unknown(record.obj)
    if _is_going(record):
        raise _too_late(record, record)
    with suppress(ForbiddenError):  # The guarded write keeps the promise without it.
        if holder := lease.holder(record.api, record.lease_name):
            raise _too_late(record, record, holder)


def _refuse_for_other_records(record: ManagedRecord, options: Options) -> list[str]:
    """Refuses if the cluster is going by another record. Returns lines for `not_checked`.

    This looks for a Lease after the time is stored, and a sweep's run for the time after it has the Lease. So at least
    one of them sees the other.
    """
    ctx = RunContext(ASK_SECONDS)
    api = record.api.under(ctx).hurried()
    cluster, found = RecordedCluster(record.through(api), options), []
    try:
        with record.api.ctx.on_stop(lambda: ctx.stop("interrupted")):
            runs = LiveRuns(api)

            def is_taken(other: StoredRecord[Any]) -> bool:
                return other.obj.uid != record.obj.uid and (_is_going(other) or bool(runs.on(other)))

            if any(map(is_taken, lookup.all_records(api))):
                found = siblings.find(cluster, is_taken)
    except TeardownError as error:
        return [f"{OTHERS}: {error}"]
    for other in found:
        held = None if _is_going(other) else runs.on(other)
        raise _too_late(record, other, held.spec.holder_identity if held else None)
    unsure = cluster.not_permitted or cluster.record.noted(notes.NOT_CHECKED) or not runs.is_known
    return [f"{OTHERS}: not all of them could be read or asked"] if unsure else []


def _is_going(record: StoredRecord[Any]) -> bool:
    return record.is_being_deleted or formats.was_begun(record.annotations)


def _too_late(record: ManagedRecord, going: StoredRecord[Any], holder: str | None = None) -> RefusedError:
    start = f"it is too late to extend {record.target}: "
    start += "" if going is record else f"{going.target} is the same cluster, and "
    if holder:
        return RefusedError(f"{start}{holder} holds its Lease, and is about to delete it").because("lease-held")
    return RefusedError(
        f"{start}it is being deleted. To save what is left, "
        f"stop any run, then `teardown release {going.target}` and register it again"
    ).because("being-deleted")


def _sentence(record: ManagedRecord, before: datetime | None, after: datetime | None) -> str:
    if not after:
        return "has no ttl, so it does not expire; should it get one, the extension holds"
    when = f"{expiry.show(after)}, in {durations.show((after - record.api.transport.now()).total_seconds())}"
    return f"extended: it expires at {when}" if after != before else f"lives longer already: it expires at {when}"
