"""Other records of the same cluster. Their protection and their choices to keep hold for every record of it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from kube_teardown.clusters import cluster_api, context, kubermatic, lookup, managed, notes
from kube_teardown.clusters.cluster import Cluster, identity
from kube_teardown.clusters.record import Record, refuse_if_signed
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, StoppedError, TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.kube.brake import Brake
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Object

CHECK = "other records of this cluster, and their protection"
ASK_SECONDS = 5
"""For a target with no management cluster: how long the kubeconfig's current context may take to answer."""
STRANGER_SECONDS = 3

Records = list[Record[Any]]
Test = Callable[[Object], bool]


def guard(cluster: Cluster) -> set[str]:
    """Refuses if another record protects the cluster. Returns the steps that they keep."""
    kept: set[str] = set()
    for other in find(cluster, _says_something):
        try:
            refuse_if_signed(other.subject)
        except RefusedError as error:
            raise RefusedError(f"{other.target} is the same cluster, and {error}") from None
        kept |= other.noted(notes.KEPT_STEPS)
    return kept


def find(cluster: Cluster, matters: Test) -> Records:
    """Only those that pass `matters`, since telling whose a record is takes requests."""
    if cluster.record.in_workload:
        return _in_the_current_context(cluster, matters)
    return [*_in(cluster.management, cluster, matters), *_inside(cluster, matters)]


def _says_something(obj: Object) -> bool:
    return notes.is_signed(obj) or notes.is_set(obj, notes.KEPT_STEPS.key)


def _in(api: Api, cluster: Cluster, matters: Test) -> Records:
    found: Records = []
    for kind, records in (
        (kubermatic.CLUSTERS, kubermatic.records),
        (managed.MANAGED_CLUSTERS, managed.records),
        (cluster_api.CLUSTERS, cluster_api.drafts),
    ):
        with cluster.if_permitted(CHECK, "list", kind):
            found += records(api)
    others = [each for each in found if each.subject.uid != cluster.record.subject.uid and matters(each.subject)]
    verdicts = {other: _is_of(cluster, other) for other in others}
    verdicts |= _ask(cluster, [other for other, verdict in verdicts.items() if verdict is None])
    return [other for other in others if verdicts[other]]


def _ask(cluster: Cluster, others: Records) -> dict[Record[Any], bool]:
    """A gateway gives a cluster another address and authority. These may as well be dead strangers: wait briefly."""
    answers: dict[Record[Any], bool] = {}

    def ask(other: Record[Any]) -> None:
        with suppress(TeardownError):
            answers[other] = _answers_as(cluster, Cluster(other, cluster.options))

    threads = [threading.Thread(target=ask, args=(other,), name="sibling", daemon=True) for other in others]
    until = time.monotonic() + STRANGER_SECONDS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, until - time.monotonic()))
    answered = dict(answers)
    if silent := [str(other.target) for other in others if other not in answered]:
        more = f" or {len(silent) - 1} more" if len(silent) > 1 else ""
        line = f"whether {min(silent)}{more}, with protect or a choice to keep, is this cluster: it could not be asked"
        cluster.record.remember({notes.NOT_CHECKED: [line]})
    return answered


def _inside(cluster: Cluster, matters: Test) -> Iterator[Record[Any]]:
    """The record of a `context/` run."""
    if cluster.uses_workload:
        with cluster.if_permitted(CHECK, "get", context.CONFIG_MAPS):
            if (stored := context.stored(cluster.workload)) and matters(stored.obj):
                yield stored


def _in_the_current_context(cluster: Cluster, matters: Test) -> Records:
    """That context may have nothing to do with the target, so neither its silence nor its errors stop the run."""
    answers: SimpleQueue[Records | str] = SimpleQueue()
    brake = Brake()

    def ask() -> None:
        try:
            api = lookup.connect(cluster.options, brake)
            with closing(api.transport):
                is_another = api.transport.host != cluster.management.transport.host
                answers.put(_in(api, cluster, matters) if is_another else [])
        except BadInputError:  # There is no current context.
            answers.put([])
        except TeardownError as error:
            answers.put(str(error))

    threading.Thread(target=ask, name="siblings", daemon=True).start()
    try:
        answer = answers.get(timeout=ASK_SECONDS)
    except Empty:
        answer = "it did not answer in time"
    brake.pull("the answer is no longer needed")
    if isinstance(answer, str):
        cluster.record.remember({notes.NOT_CHECKED: [f"{CHECK}, in the current context: {answer}"]})
        return []
    return answer


def _is_of(cluster: Cluster, other: Record[Any]) -> bool | None:
    """None if nothing but its own server can tell."""
    ours, pinned = cluster.uids, other.noted(notes.WORKLOAD_UID)
    if ours and pinned:
        return not ours.isdisjoint(pinned)
    with suppress(BadInputError, BlockedError):  # A record that is malformed, or has no Secret, leads nowhere.
        theirs = Cluster(other, cluster.options)
        if (ref := theirs.spec.kubeconfig_secret_ref) and ref == cluster.spec.kubeconfig_secret_ref:
            return True
        if cluster.options.workload_gone and _names_the_same(cluster, theirs):
            return True
        try:
            return _leads_to(cluster, theirs)
        except ForbiddenError:
            cluster.record.remember(
                {notes.NOT_CHECKED: [f"whether {other.target} is this cluster: not allowed to get its Secret"]}
            )
    return False


def _names_the_same(cluster: Cluster, theirs: Cluster) -> bool:
    """With no workload to ask, what two records select in the cloud is all that can tell them apart."""
    if not cluster.spec.cloud or not theirs.spec.cloud:
        return False
    here, there = cluster.spec.cloud.aws, theirs.spec.cloud.aws
    ids = (here.vpc_id, there.vpc_id), (here.account_id, there.account_id)
    is_apart = any(all(pair) and pair[0] != pair[1] for pair in ids)
    return (here.region, here.cluster_name) == (there.region, there.cluster_name) and not is_apart


def _leads_to(cluster: Cluster, theirs: Cluster) -> bool | None:
    """Clusters may share an address or an authority, so a likeness is confirmed by asking, where that can be done."""
    here, there = cluster.server, theirs.server
    if here.url != there.url and not (here.authority and here.authority == there.authority):
        return None if cluster.uses_workload else False
    try:
        if cluster.uses_workload:
            return _answers_as(cluster, theirs)
    except StoppedError:
        raise
    except TeardownError:
        pass
    return here.url == there.url


def _answers_as(cluster: Cluster, theirs: Cluster) -> bool:
    with closing(theirs.workload.transport):
        return identity(theirs.workload).uid in cluster.uids
