"""Other records of the same cluster. Their protection and their choices to keep hold for every record of it."""

from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import closing, suppress
from functools import partial
from typing import Any

from kube_teardown.call_threads import in_background
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, StoppedError, TeardownError
from kube_teardown.kube import places
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.run_context import RunContext
from kube_teardown.targets import context, lookup, notes, signs
from kube_teardown.targets.cluster import Cluster, identity
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.signs import refuse_if_signed
from kube_teardown.targets.stored_record import StoredRecord

CHECK = "other records of this cluster, and their protection"
ASK_SECONDS = 5
"""For a target with no management cluster: how long the kubeconfig's current context may take to answer."""
STRANGER_SECONDS = 3

Records = list[StoredRecord[Any]]
Test = Callable[[StoredRecord[Any]], bool]


def guard(cluster: Cluster) -> set[str]:
    """Refuses if another record protects the cluster. Returns the steps that they keep."""
    kept: set[str] = set()
    for other in find(cluster, _says_something):
        try:
            refuse_if_signed(other.subject)
        except RefusedError as error:
            raise RefusedError(f"{other.target} is the same cluster, and {error}").because(error.cause) from None
        if other.noted(notes.KEPT_CONTROL_PLANE) and cluster.deletes_control_plane and not cluster.is_dead:
            raise RefusedError(f"{other.target} is the same cluster, and keeps its control plane")
        kept |= other.noted(notes.KEPT_STEPS)
    return kept


def refuse_if_another_names_the_cloud(cluster: Cluster) -> None:
    """For a hosted cluster. Its host obeys no keep tag, and a run with no cloud would not see one."""

    def names_the_cloud(other: StoredRecord[Any]) -> bool:
        with suppress(BadInputError):
            return bool(other.spec.cloud) and _hosted_as(other) in (None, _hosted_as(cluster))
        return False

    if not cluster.spec.cloud and (others := find(cluster, names_the_cloud)):
        raise RefusedError(
            f"{others[0].target} is the same cluster and names its cloud, where something may be tagged to stay; "
            f"name that cloud for {cluster.target} too{', or use that target' if others[0].spec.host else ''}"
        )


def find(cluster: Cluster, matters: Test) -> Records:
    """The cluster's other records that pass `matters`. That test comes first, since the rest takes requests."""
    if cluster.record.in_workload:
        has_two_places = cluster.stored and places.is_own_in_use(cluster.stored.api)
        return [*_in_the_current_context(cluster, matters), *(_inside(cluster, matters) if has_two_places else ())]
    beside = _in(cluster.management, cluster, matters) if cluster.has_management else []
    return [*beside, *_inside(cluster, matters)]


def _says_something(other: StoredRecord[Any]) -> bool:
    keeps = signs.is_set(other.subject, notes.KEPT_STEPS.key) or other.noted(notes.KEPT_CONTROL_PLANE)
    return signs.is_signed(other.subject) or bool(keeps)


def _in(api: Api, cluster: Cluster, matters: Test) -> Records:
    found: Records = []
    for each in lookup.target_types():
        if cluster.stored and cluster.stored.is_tenants and cluster.stored.obj.type in each.draft_kinds:
            continue  # The others of its kind are other clusters, and mostly other tenants'.
        for kinds, records in ((list(each.record_kinds), each.records), (each.draft_kinds, each.drafts)):
            if kinds:
                with cluster.if_permitted(CHECK, "list", kinds[0]):
                    found += records(api)
    others = [each for each in found if each.subject.uid != cluster.uid and matters(each)]
    verdicts = {other: _is_of(cluster, other) for other in others}
    verdicts |= _ask(cluster, [other for other, verdict in verdicts.items() if verdict is None])
    return [other for other in others if verdicts[other]]


def _ask(cluster: Cluster, others: Records) -> dict[StoredRecord[Any], bool]:
    """Asks each record's own server which cluster it is, since a gateway gives one cluster another address.

    It waits only briefly: these may as well be other clusters that are dead.
    """

    def ask(other: StoredRecord[Any]) -> bool:
        return _answers_as(cluster, RecordedCluster(other, cluster.options))

    asked = {other: in_background(partial(ask, other), "sibling") for other in others}
    _wait(cluster.ctx, asked.values(), STRANGER_SECONDS)
    answered = {other: answer.result() for other, answer in asked.items() if answer.done() and not answer.exception()}
    if silent := [str(other.target) for other in others if other not in answered]:
        more = f" or {len(silent) - 1} more" if len(silent) > 1 else ""
        line = (
            f"whether {min(silent)}{more}, which may protect or keep something, is this cluster: it could not be asked"
        )
        cluster.record.remember({notes.NOT_CHECKED: [line]})
    return answered


def _inside(cluster: Cluster, matters: Test) -> Iterator[StoredRecord[Any]]:
    """The record of a `context/` run."""
    if cluster.uses_workload:
        with cluster.if_permitted(CHECK, "get", context.CONFIG_MAPS):
            yield from (
                each for each in context.stored(cluster.workload) if each.obj.uid != cluster.uid and matters(each)
            )


def _in_the_current_context(cluster: Cluster, matters: Test) -> Records:
    """Looks in the kubeconfig's current context. That may be unrelated, so its silence or errors do not stop a run."""
    ctx = RunContext(ASK_SECONDS)

    def ask() -> Records | str:
        try:
            api = lookup.connect(cluster.options, ctx)
            with closing(api.transport):
                return [] if cluster.is_management(api.transport.host) else _in(api, cluster, matters)
        except BadInputError:  # There is no current context.
            return []
        except TeardownError as error:
            return str(error)

    asked = in_background(ask, "siblings")
    try:
        _wait(cluster.ctx, [asked], ASK_SECONDS)
        answer = asked.result() if asked.done() else "it did not answer in time"
    finally:
        ctx.stop("the answer is no longer needed")
    if isinstance(answer, str):
        cluster.record.remember({notes.NOT_CHECKED: [f"{CHECK}, in the current context: {answer}"]})
        return []
    return answer


def _wait(ctx: RunContext, asked: Collection[futures.Future[Any]], seconds: float) -> None:
    until = ctx.now() + seconds
    while futures.wait(asked, 0.1).not_done and ctx.now() < until:
        ctx.check()


def _is_of(cluster: Cluster, other: StoredRecord[Any]) -> bool | None:
    """Whether the other record is of this cluster. None if only its own server can tell."""
    ours, pinned = cluster.uids, other.noted(notes.WORKLOAD_UID)
    if ours and pinned:
        return not ours.isdisjoint(pinned)
    with suppress(BadInputError, BlockedError):  # A record that is malformed, or has no Secret, leads nowhere.
        theirs = RecordedCluster(other, cluster.options)
        if (ref := theirs.spec.kubeconfig_secret_ref) and ref == cluster.spec.kubeconfig_secret_ref:
            return True
        if (hosted := _hosted_as(cluster)) and hosted == _hosted_as(theirs):
            pins = cluster.record.noted(notes.SHOOT_UID), other.noted(notes.SHOOT_UID)
            return not all(pins) or pins[0] == pins[1]
        if not cluster.has_workload and _names_the_same(cluster, theirs):
            return True
        try:
            return _leads_to(cluster, theirs)
        except ForbiddenError:
            cluster.record.remember(
                {notes.NOT_CHECKED: [f"whether {other.target} is this cluster: not allowed to get its Secret"]}
            )
    return False


def _hosted_as(cluster: Cluster | StoredRecord[Any]) -> tuple[str, str | None, str] | None:
    """The system, namespace and name of a hosted cluster. It may have no address, as when it failed to come up."""
    plane = cluster.spec.control_plane
    return (plane.type, plane.namespace, plane.name or cluster.target.name) if plane and cluster.spec.host else None


def _names_the_same(cluster: Cluster, theirs: Cluster) -> bool:
    """Whether both select the same cluster in the cloud. With no workload to ask, nothing else can tell."""
    return bool(cluster.spec.cloud and theirs.spec.cloud and cluster.spec.cloud.may_be(theirs.spec.cloud))


def _leads_to(cluster: Cluster, theirs: RecordedCluster) -> bool | None:
    """Clusters may share an address or an authority, so a likeness is confirmed by asking, where that can be done."""
    shares_address = not set(theirs.addresses).isdisjoint(cluster.addresses)
    if theirs.spec.host:  # Asking would issue credentials for a stranger.
        return shares_address
    here, there = cluster.server, theirs.server
    if not shares_address and not (here.authority and here.authority == there.authority):
        return None if cluster.uses_workload else False
    try:
        if cluster.uses_workload:
            return _answers_as(cluster, theirs)
    except StoppedError:
        raise
    except TeardownError:
        pass
    return shares_address or not here.url  # A stopped cluster has only its authority.


def _answers_as(cluster: Cluster, theirs: Cluster) -> bool:
    with closing(theirs.workload.transport):
        return identity(theirs.workload).uid in cluster.uids
