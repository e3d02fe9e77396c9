"""Which records may be torn down with nobody there to confirm it."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kube_teardown import durations
from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube import lease
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CRDS
from kube_teardown.tables import order
from kube_teardown.targets import expiry, lookup, managed, signs
from kube_teardown.targets.stored_record import StoredRecord

MAX_CLUSTERS = 10
OPTED_IN = f"{signs.AUTO}=true"


class Unattended(BaseModel):
    """Marks a run that nobody confirmed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    by: Literal["event", "sweep"] = Field(description="What started it.")
    max_clusters: int = Field(MAX_CLUSTERS, ge=1, description="Refuse when more clusters than this are due.")


def candidates(api: Api) -> list[StoredRecord[Any]]:
    return list(filter(is_opted_in, lookup.all_records(api)))


def is_opted_in(record: StoredRecord[Any]) -> bool:
    return not record.lacking_opt_in


def is_protected(record: StoredRecord[Any]) -> bool:
    return signs.is_set(record.obj, signs.PROTECT)


def why_due(record: StoredRecord[Any]) -> str | None:
    """Why the record should be torn down now, or None. Raises BadInputError if it is malformed."""
    ttl, born, now = record.spec.ttl, record.obj.metadata.creation_timestamp, record.api.transport.now()
    if record.is_being_deleted:
        return "it is being deleted" if any(map(record.is_pending, order.with_finalizer())) else None
    if not born or not (end := expiry.expires_at(record)) or now < end:
        return None
    if end == expiry.extended_until(record):
        return f"its extension ended {durations.show((now - end).total_seconds())} ago"
    return f"it is {durations.show((now - born).total_seconds())} old, and its ttl is {ttl}"


def why_not_due(record: StoredRecord[Any]) -> str:
    if record.is_being_deleted:
        return "it is being deleted, and none of our steps remains"
    if not (end := expiry.expires_at(record)):
        return "it has no ttl"
    left = durations.show((end - record.api.transport.now()).total_seconds())
    return f"it {'was extended, and ' * (end == expiry.extended_until(record))}expires in {left}"


def refuse_unless_due(record: StoredRecord[Any]) -> None:
    if not why_due(record):
        raise RefusedError(f"{record.obj} is not due any more: {why_not_due(record)}").because("not-due")


def adopt(record: StoredRecord[Any]) -> None:
    """Adds our finalizers to a record that lacks them, unless someone holds its Lease.

    `release` takes the finalizers off and then deletes the record. Adding them in between would start a teardown.
    """
    if record.lacks_finalizers() and not lease.holder(record.api, record.lease_name):
        record.adopt()


def counted(records: list[StoredRecord[Any]]) -> set[str]:
    """The targets that count against the cap."""

    def counts(record: StoredRecord[Any]) -> bool:
        try:
            return not is_protected(record) and why_due(record) is not None
        except BadInputError:
            return False

    return {str(record.target) for record in records if counts(record)}


def refuse_if_uninstalling(api: Api) -> None:
    """Refuses while our CRD is being deleted. Call it after reading the records: the CRD is marked before them."""
    crd = api.version(managed.MANAGED_CLUSTERS) and api.get(CRDS, managed.MANAGED_CLUSTERS.resource)
    if crd and crd.terminating:
        raise RefusedError(
            f"{crd} is being deleted, and every record with it, which is no request to delete their clusters; "
            "`teardown release` or `teardown delete` each of them"
        )


def refuse_if_too_many(targets: Collection[str], most: int) -> None:
    if len(targets) > most:
        listed = ", ".join(sorted(targets)[:20]) + (", ..." if len(targets) > 20 else "")
        raise RefusedError(
            f"{len(targets)} clusters are due at once, and --max-clusters is {most}: {listed}. "
            f"If they should all go, use `teardown delete`, or `teardown sweep --max-clusters {len(targets)}`"
        )
