"""Which records may be torn down with nobody there to confirm it."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kube_teardown import durations
from kube_teardown.clusters import kubermatic, managed, notes
from kube_teardown.clusters.record import GATED_STEPS, Record
from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.kube import lease
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CRDS

MAX_CLUSTERS = 10
OPTED_IN = f"{kubermatic.AUTO}=true"


class Unattended(BaseModel):
    """Marks a run that nobody confirmed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    by: Literal["event", "sweep"] = Field(description="What started it.")
    max_clusters: int = Field(MAX_CLUSTERS, ge=1, description="Refuse when more clusters than this are due.")


def candidates(api: Api) -> list[Record[Any]]:
    return [*filter(is_opted_in, kubermatic.records(api)), *managed.records(api)]


def is_opted_in(record: Record[Any]) -> bool:
    return not isinstance(record, kubermatic.KubermaticRecord) or record.obj.labels.get(kubermatic.AUTO) == "true"


def is_protected(record: Record[Any]) -> bool:
    return notes.is_set(record.obj, notes.PROTECT)


def why_due(record: Record[Any]) -> str | None:
    """Raises BadInputError if the record is malformed."""
    obj, ttl = record.obj, record.spec.ttl
    if obj.terminating:
        return "it is being deleted" if any(map(record.owes, GATED_STEPS)) else None
    if ttl and (born := obj.metadata.creation_timestamp):
        age = (record.api.transport.now() - born).total_seconds()
        return f"it is {durations.show(age)} old, and its ttl is {ttl}" if age >= durations.parse(ttl) else None
    return None


def adopt(record: Record[Any]) -> None:
    """Not beside `release`, which takes the finalizers off and then deletes the record: that would be a teardown."""
    lacks = isinstance(record, managed.ManagedRecord) and not record.obj.terminating
    lacks = lacks and any(record.finalizer(step) not in record.obj.finalizers for step in GATED_STEPS)
    if lacks and not lease.holder(record.api, record.lease_name):
        record.adopt()


def counted(records: list[Record[Any]]) -> set[str]:
    """The targets that count against the cap."""

    def counts(record: Record[Any]) -> bool:
        try:
            return not is_protected(record) and why_due(record) is not None
        except BadInputError:
            return False

    return {str(record.target) for record in records if counts(record)}


def refuse_if_uninstalling(api: Api) -> None:
    """To be asked after the records were read, since the CRD is marked before they are."""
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
