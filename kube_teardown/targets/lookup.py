"""From what the user wrote to a cluster, through the table of systems."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError, StalePlanError
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ApiError
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.tables import systems
from kube_teardown.targets import known, notes
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType
from kube_teardown.targets.target_type import connect as connect


def target_types() -> list[TargetType]:
    return [entry.part("Targets")() for entry in systems.with_targets()]


def open_cluster(text: str, options: Options, ctx: RunContext | None = None) -> Cluster:
    with suggesting(text, options):
        target = Target.parse(text)
        cluster = _type_of(target).open(target, options, ctx or RunContext())
    if options.uid:
        _refuse_unless_pinned(cluster, options.uid)
    if options.named_cloud and not cluster.answers_to(options.named_cloud):
        raise BadInputError(
            f"the {options.cloud_flags} options are not what {cluster.record} says, and the record decides; "
            "leave them out, or `teardown release` a record of ours and begin again"
        )
    return cluster


def open_to_release(text: str, options: Options, ctx: RunContext) -> Cluster:
    with suggesting(text, options):
        target = Target.parse(text)
        return _type_of(target).open_to_release(target, options, ctx)


@contextmanager
def suggesting(text: str, options: Options) -> Iterator[None]:
    """Adds to an error what may have been meant. Nobody typed the target of a run that is pinned to a UID."""
    try:
        yield
    except BadInputError as error:
        if not options.uid:
            known.suggest(error, text, options)
        raise


def _type_of(target: Target) -> TargetType:
    its_type: TargetType = systems.named(target.type).part("Targets")()
    return its_type


def reopen(cluster: Cluster, options: Options) -> Cluster:
    """Opens the same cluster with other options. Refuses if its target has come to mean another."""
    opened = open_cluster(str(cluster.target), options, cluster.ctx)
    if cluster.uid:
        _refuse_unless_pinned(opened, cluster.uid)
    return opened


def _refuse_unless_pinned(cluster: Cluster, uid: str) -> None:
    """Refuses unless this is the cluster with that UID. A record made since the run was pinned has it in a note."""
    pins = [notes.WORKLOAD_UID, *(pin for each in target_types() for pin in each.pins)]
    if uid == cluster.uid or any(uid in cluster.record.noted(pin) for pin in pins):
        return
    if cluster.options.plan:
        raise StalePlanError(
            f"the plan is for another cluster than the one that {cluster.target} is now, or for a teardown that is over"
        )
    if cluster.stored and not cluster.stored.obj.uid:
        raise NoSuchTargetError(
            f"the teardown that this run was for is over, or {cluster.target} is now another cluster"
        )
    raise RefusedError(f"{cluster.record} was replaced by another of the same name, which is left alone")


def all_records(api: Api, labels: str = "") -> list[StoredRecord[Any]]:
    try:
        return [record for each in target_types() for record in each.records(api, labels)]
    except ApiError as error:
        if labels and error.status == 400:
            raise BadInputError(f"{labels!r} is not a label selector: {error}") from None
        raise
