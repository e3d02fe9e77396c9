"""The guards that depend on how a flow run came about: a retry, a late start, an event, a sweep."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import httpx
from prefect.client.schemas.objects import FlowRun

from kube_teardown.errors import RefusedError, TransientError
from kube_teardown.flows.runtime import runs
from kube_teardown.flows.runtime.environment import AnyOptions
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Object
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.targets import due, extension, lookup, notes
from kube_teardown.targets.cluster import Cluster, identity
from kube_teardown.targets.due import Unattended
from kube_teardown.targets.stored_record import StoredRecord

UID_LABEL = notes.PREFIX + "uid"
CLOCK_SKEW = timedelta(seconds=30)
QUIET_SECONDS = 2
"""An event's run goes on once no further cluster has been asked for in this time."""


class Admission:
    def __init__(self, flow_run: FlowRun, unattended: Unattended | None):
        self._flow_run, self._unattended = flow_run, unattended
        self.came_pinned = False
        """Whether the run's parameters or labels hold the UID already."""
        self._subject: Callable[[], Object] | None = None

    @property
    def uid(self) -> str:
        """The value for the run's UID label, once it is known. A retry that lacks the label is refused."""
        return self._subject().uid if self._subject else ""

    def pinned(self, options: AnyOptions) -> AnyOptions:
        uid = self._flow_run.labels.get(UID_LABEL)
        return options.model_copy(update={"uid": str(uid)}) if uid and not options.uid else options

    def admit(self, cluster: Cluster) -> None:
        if record := cluster.stored:
            self.pin(lambda: record.subject, cluster.options.uid)
        if not self._unattended:
            return
        if not record:
            raise RefusedError(f"{cluster.target} has no record, so only a person may delete it")
        self._refuse_what_needs_a_person(record, cluster.options)
        management = lookup.connect(cluster.options, cluster.ctx) if record.in_workload else record.api
        if record.in_workload and identity(record.api).uid == identity(management).uid:
            raise RefusedError(f"{record.target} is the management cluster, so only a person may delete it")
        if self._unattended.by == "sweep":  # It may have been extended while the run waited for a worker.
            extension.hold_sweep_to_it(cluster, record, others := due.candidates(management))
            due.refuse_if_too_many(due.counted(others), self._unattended.max_clusters)
        else:
            self._refuse_if_too_many(record, management, self._unattended)
        due.refuse_if_uninstalling(management)

    def pin(self, subject: Callable[[], Object], uid: str | None) -> None:
        if not uid and not self._subject:
            self._refuse_if_it_may_be_another(subject())
        self._subject, self.came_pinned = subject, bool(uid)

    def _refuse_if_it_may_be_another(self, obj: Object) -> None:
        asked, born = self._flow_run.expected_start_time, obj.metadata.creation_timestamp
        if self._flow_run.run_count > 1:
            raise RefusedError(
                f"no earlier attempt of this run saw {obj}, so it may be another of the same name; start a new run"
            )
        if asked and born and born > asked + CLOCK_SKEW:
            raise RefusedError(
                f"{obj} was created at {born:%F %T %Z}, after this run was asked for at {asked:%F %T %Z}, "
                "so it may be another of the same name; start a new run"
            )

    def _refuse_what_needs_a_person(self, record: StoredRecord[Any], options: Options) -> None:
        if options.remove_finalizers or options.workload_gone:
            raise RefusedError("an unattended run never uses --remove-finalizer or --workload-gone")
        if lacking := record.lacking_opt_in:
            raise RefusedError(f"{lacking} {due.OPTED_IN}, so only a person may delete it")
        record.guard()

    def _refuse_if_too_many(self, record: StoredRecord[Any], management: Api, unattended: Unattended) -> None:
        asked: set[str] = set()
        ctx, target = record.api.ctx, str(record.target)
        while more := ({target} | due.counted(due.candidates(management)) | self._requested(ctx)) - asked:
            asked |= more
            due.refuse_if_too_many(asked, unattended.max_clusters)
            ctx.sleep(QUIET_SECONDS)

    def _requested(self, ctx: RunContext) -> set[str]:
        """The targets that events asked for at about the same time. Some are gone already, and show only in Prefect."""
        try:
            return ctx.call(runs.server_name(), lambda: runs.requested_around(self._flow_run))
        except httpx.HTTPError as error:
            raise TransientError(f"cannot ask Prefect how many clusters were requested: {error!r}") from None
