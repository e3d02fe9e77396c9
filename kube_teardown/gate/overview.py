"""The status of many records at once, for `status` and for sweeps.

A few lists tell all about the records that nobody has asked to delete. Only the others' clusters are contacted.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from kube_teardown import durations
from kube_teardown.call_threads import in_background
from kube_teardown.errors import BadInputError, RefusedError, TeardownError
from kube_teardown.gate.standing import Status
from kube_teardown.gate.status import status
from kube_teardown.gate.teardown import new_report
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import SECRET_NAMES
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.objects import Kind, Object, T
from kube_teardown.options import Options
from kube_teardown.report import Blocker
from kube_teardown.run_context import RunContext
from kube_teardown.spec import SecretRef
from kube_teardown.tables import order
from kube_teardown.targets import lookup, signs
from kube_teardown.targets.live_runs import LiveRuns
from kube_teardown.targets.managed import ManagedRecord
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.stored_record import StoredRecord

Record = StoredRecord[Any]
LOOK_SECONDS = 10
"""For all the clusters that are being deleted together."""
SIDE_BY_SIDE = 8
CONNECT_SECONDS = 1.5
FEW_NAMESPACES = 8
HEAD = ("TARGET", "STATE", "EXPIRES", "PROTECTED", "RUN", "DETAIL")


def overview(
    api: Api,
    records: Sequence[Record],
    options: Options,
    seconds: float = LOOK_SECONDS,
    may_look: Callable[[Record], bool] = lambda _: True,
) -> list[Status]:
    """One status for each record, in their order. Only reads."""
    if not records:
        return []
    runs, needed = LiveRuns(api), {record: _needed_secrets(record) for record in records}
    secrets = _Secrets(api, {ref.namespace for refs in needed.values() for ref in refs.values()})
    looks = _Looks(api, options, runs, seconds)
    looked = looks.into_all([record for record in records if record.is_being_deleted and may_look(record)])
    api.ctx.check()
    return [looked.get(r) or _from_lists(r, runs, needed[r], secrets, looks.gaps.get(r, "")) for r in records]


def cells(found: Status) -> tuple[str, ...]:
    """Its row, under HEAD."""
    run = {True: "alive", False: "-", None: "unknown"}[found.run_alive]
    detail = "; ".join(filter(None, (found.detail, found.run and f"held by {found.whose_run}")))
    return found.target, found.state, expires(found), "yes" if found.protected else "no", run, detail


def expires(found: Status) -> str:
    if (left := found.expires_in_seconds) is None:
        return "-" if found.being_deleted or found.state in ("malformed", "unknown") else "never"
    return f"in {durations.show(left)}" if left >= 0 else f"{durations.show(-left)} ago"


class _Recalling(Api):
    """Lists each kind of record once. Every look reads them all, for other records of its cluster."""

    def __init__(self, api: Api):
        vars(self).update(vars(api))
        self._kinds = {kind for each in lookup.target_types() for kind in each.record_kinds}
        self._lists: dict[object, Any] = {}
        self._listing = threading.Lock()

    def list(self, kind: Kind[T], namespace: str = "", labels: str = "", fields: str = "") -> list[T]:
        if kind not in self._kinds:
            return super().list(kind, namespace, labels, fields)
        with self._listing:
            if (key := (kind, namespace, labels, fields)) not in self._lists:
                self._lists[key] = super().list(kind, namespace, labels, fields)
            return [*self._lists[key]]


class _Looks:
    """Looks into clusters until one deadline, so that dead ones cost the same however many there are."""

    def __init__(self, api: Api, options: Options, runs: LiveRuns, seconds: float):
        self._api, self._ctx, self._options, self._runs = _Recalling(api), api.ctx, options, runs
        self._seconds, self._until = seconds, api.ctx.now() + seconds
        self._clusters: dict[Record, RecordedCluster] = {}
        self.gaps: dict[Record, str] = {}
        """Why a record was not looked into."""

    def into_all(self, records: Sequence[Record]) -> dict[Record, Status | None]:
        """A few at a time, or none would end in time. Those that cannot connect go on beside them."""
        started: dict[Record, futures.Future[Status | None]] = {}
        active: dict[futures.Future[Status | None], Record] = {}
        for record in records:
            while len(active) == SIDE_BY_SIDE:
                ended = futures.wait(active, CONNECT_SECONDS, futures.FIRST_COMPLETED).done
                active = {f: r for f, r in active.items() if not f.done() and (ended or self._is_connected(r))}
            started[record] = in_background(partial(self._into, record), "status")
            active[started[record]] = record
        return {record: look.result() for record, look in started.items()}

    def _is_connected(self, record: Record) -> bool:
        return record in self._clusters and self._clusters[record].connected is not None

    def _into(self, record: Record) -> Status | None:
        silent: set[str] = set()
        if (left := self._until - self._ctx.now()) > 0:
            waits = replace(self._ctx.waits, late_call=0.5, late_calls=1)
            ctx = RunContext(left, waits=waits, clock=self._ctx.clock)
            ctx.silent = silent
            with self._ctx.on_stop(lambda: ctx.stop("interrupted")), suppress(TeardownError):
                self._clusters[record] = RecordedCluster(record.through(self._api.under(ctx)), self._options)
                found = status(self._clusters[record], self._runs)
                if not ctx.silent and found.cause != "timeout":
                    return found
        why = f"{min(silent)} had not answered" if silent else "status TARGET looks longer"
        self.gaps[record] = f"not seen within {durations.show(self._seconds)}: {why}"
        return None


class _Secrets:
    """The metadata of the Secrets in some namespaces. The roles in deploy/ may list them only one by one."""

    def __init__(self, api: Api, namespaces: Collection[str]):
        self._api = api
        self.found: dict[tuple[str, str], Object] = {}
        self.denied: set[str] = set()
        if len(namespaces) <= FEW_NAMESPACES or not self._list(""):
            with ThreadPoolExecutor(SIDE_BY_SIDE, "status") as pool:
                list(pool.map(self._list, namespaces))

    def _list(self, namespace: str) -> bool:
        try:
            self.found.update(((each.namespace, each.name), each) for each in self._api.list(SECRET_NAMES, namespace))
        except ForbiddenError:
            self.denied.add(namespace)
        return namespace not in self.denied


def _needed_secrets(record: Record) -> dict[str, SecretRef]:
    """By what they hold."""
    with suppress(BadInputError):
        spec = record.spec
        keys = spec.credentials_secret_ref if spec.cloud and isinstance(record, ManagedRecord) else None
        named = {"kubeconfig": None if spec.host else spec.kubeconfig_secret_ref, "cloud credentials": keys}
        return {what: ref for what, ref in named.items() if ref and not record.is_being_deleted}
    return {}


def _from_lists(record: Record, runs: LiveRuns, needed: dict[str, SecretRef], secrets: _Secrets, gap: str) -> Status:
    """Its outcome says only whether it is being deleted, as it always has in a list."""
    found = Status.of(new_report(str(record.target)))
    found.outcome = "in-progress" if record.is_being_deleted else "planned"
    found.held_by(runs.on(record), runs.is_known)
    found.not_checked = [*([] if runs.is_known else [runs.denied]), *([f"what blocks it: {gap}"] if gap else [])]
    blockers = []
    for what, ref in needed.items():
        if ref.namespace in secrets.denied:
            found.not_checked.append(f"whether Secrets are there: not allowed to list secrets in {ref.namespace}")
        elif not (secret := secrets.found.get((ref.namespace, ref.name))):
            if not record.takes_control_plane or record.is_pending("nodes"):  # Or it never came up, and needs none.
                reason = f"the {what} Secret {ref} is missing"
                blockers.append(Blocker(kind="Secret", namespace=ref.namespace, name=ref.name, reason=reason))
        elif what == "kubeconfig" and signs.is_set(secret, signs.PROTECT):
            found.protected, found.detail = True, f"{secret} has {signs.sign(secret, signs.PROTECT)}"
    try:
        record.guard()
    except RefusedError as error:
        if record.is_being_deleted or not signs.is_set(record.obj, signs.PROTECT):
            blockers.append(Blocker(kind=record.obj.type.name, name=record.obj.name, reason=str(error)))
    found.detail = blockers[0].reason if blockers else found.detail or gap
    if record.is_being_deleted:
        for name in (name for name in order.with_finalizer() if not record.is_pending(name)):
            found.step(name).state = "skipped"
    found.steps[0].blockers = blockers
    found.read(record)
    return found.settle(bool(blockers))
