"""One run on one cluster: its steps, its Lease and its report. It knows nothing of Prefect."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from kube_teardown import durations, machines
from kube_teardown.clusters import lookup, notes
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.lock import Lock
from kube_teardown.clusters.record import WORKLOAD_STEPS, Record
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import (
    BlockedError,
    LostError,
    NoSuchTargetError,
    RefusedError,
    ReportedError,
    StoppedError,
    TeardownError,
)
from kube_teardown.keeping.keeper import Keeper
from kube_teardown.kube.brake import Brake
from kube_teardown.kube.errors import ForbiddenError, UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.options import Options
from kube_teardown.report import Blocker, Report, State, StepReport
from kube_teardown.tasks import last_look, second_look
from kube_teardown.tasks.clearing import Clearing
from kube_teardown.tasks.cloud import Cloud
from kube_teardown.tasks.control_plane import ControlPlane
from kube_teardown.tasks.credentials import Credentials
from kube_teardown.tasks.credentials_requests import CredentialsRequests
from kube_teardown.tasks.fence import Fence
from kube_teardown.tasks.image_registry import ImageRegistry
from kube_teardown.tasks.load_balancers import LoadBalancers
from kube_teardown.tasks.nodes import Nodes
from kube_teardown.tasks.preflight import Preflight
from kube_teardown.tasks.rehearsal import Rehearsal, look_ahead, make_safe
from kube_teardown.tasks.step import InClusterStep, Step, pass_gate
from kube_teardown.tasks.verify import Verify
from kube_teardown.tasks.volumes import Volumes

STEPS = (
    Preflight,
    Fence,
    LoadBalancers,
    Volumes,
    ImageRegistry,
    CredentialsRequests,
    Nodes,
    Cloud,
    ControlPlane,
    Credentials,
    Verify,
)


class Steps:
    """The steps of one cluster, which `plan`, `status` and `delete` share."""

    def __init__(self, cluster: Cluster, report: Report):
        self.cluster, self.keeper = cluster, Keeper(cluster)
        self.all = {step.name: step(cluster, report.step(step.name), self.keeper) for step in STEPS}
        preflight, fence, verify = self.all["preflight"], self.all["fence"], self.all["verify"]
        assert isinstance(fence, Fence)
        assert isinstance(preflight, Preflight)
        assert isinstance(verify, Verify)
        self.preflight, self.fence, self.verify = preflight, fence, verify

    def from_on(self, name: str) -> Iterable[Step]:
        return list(self.all.values())[list(self.all).index(name) :]

    def not_checked(self) -> list[str]:
        rows = (resource for step in self.all.values() for resource in list(step.report.resources))
        return list(self.verify.not_checked({id for row in rows for id in (row.name, *row.external_id.split(", "))}))

    def stop_watching(self) -> None:
        self.keeper.close()
        self.fence.stop_watching()


def new_report(target: str) -> Report:
    return Report(target=target, steps=[StepReport(name=step.name) for step in STEPS])


class Teardown:
    def __init__(self, target: str, options: Options, purpose: str = "a run"):
        """`purpose` is how the Lease names its holder."""
        self.admit: Callable[[Record[Any]], None] = lambda _: None
        """Guards of whoever started the run. They see the record before anything else is done with it."""
        self.target, self.options, self._purpose = target, options, purpose
        self.report = new_report(target)
        self.brake = Brake()
        self.until = time.monotonic() + durations.parse(options.timeout)
        self.errors: dict[str, TeardownError] = {}
        self.began: dict[str, float] = {}
        """When each step that is now running began."""
        self.steps: Steps | None = None
        self._lock: Lock | None = None
        self._has_looked_last = False
        self._closing = ExitStack()
        self._idle = threading.Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.brake.pull("the run was cancelled")
        with self._idle:  # The Lease must outlast our last write.
            stopped = self._idle.wait_for(lambda: not self.began, timeout=3)
        if self._lock and stopped:
            self._lock.release()
        elif self._lock:
            self._lock.abandon()
        self._closing.close()

    def includes(self, name: str) -> bool:
        return name == "preflight" or self.options.step in (None, name)

    def perform(self, name: str, say: Callable[[str], None]) -> None:
        """Runs one step, and may be called again for it. A failure is in `errors`, and in the report."""
        report = self.report.step(name)
        self.began[name] = time.monotonic() - report.seconds
        self.errors.pop(name, None)
        report.state, report.blockers = "pending", []
        try:
            report.state = self._pass(name, say)
            report.blockers = []
        except TeardownError as error:
            self._fail(report, error)
        except Exception as error:
            self._fail(report, TeardownError(f"a fault in kube-teardown, in {name}: {error!r}"))
            raise
        finally:
            with self._idle:
                report.seconds = round(time.monotonic() - self.began.pop(name), 3)
                self._idle.notify_all()

    def _pass(self, name: str, say: Callable[[str], None]) -> State:
        if name == "preflight":
            self._preflight(say)
            return "done"
        assert self.steps
        step = self.steps.all[name]
        step.listener = say
        return pass_gate(step, lambda: self._work(step))

    def _work(self, step: Step) -> None:
        steps = self.steps
        assert steps
        if step.name == "control-plane" and steps.cluster.spec.control_plane:
            look_ahead(step, steps.from_on("credentials"), self.until)
        if step.name == "credentials" and self.report.step("nodes").state != "done":
            self._look_at_what_stays(steps)
        if step.name not in (*WORKLOAD_STEPS, "fence") or self.options.workload_gone:
            Clearing(step, self.until).run()
        elif step.name == "fence":
            steps.fence.put_up()
        elif step.name == "nodes":
            self._delete_nodes(steps, step)
        else:
            if step.name == "credentials-requests" and steps.keeper.look().scene.requests:
                self._look_again(steps, step)  # The controllers cannot work without these.
            Clearing(step, self.until, steps.fence.put_up).run()

    def _look_again(self, steps: Steps, before: Step) -> None:
        for step in steps.all.values():
            step.listener = before.listener
        second_look.look_again(steps.all.values(), self.until, steps.fence.put_up)

    def _look_at_what_stays(self, steps: Steps) -> None:
        """A cluster that was only emptied has lived on since an earlier run passed `nodes`."""
        if steps.cluster.record.in_workload and not steps.cluster.spec.control_plane:
            steps.fence.put_up()
            for step in steps.all.values():
                if isinstance(step, InClusterStep):
                    second_look.name_what_is_left(step)

    def _delete_nodes(self, steps: Steps, nodes: Step) -> None:
        assert self._lock
        record = steps.cluster.record
        self._look_again(steps, nodes)
        if not record.has_begun("nodes"):
            steps.preflight.ask_siblings()
            safeguards = list(steps.keeper.look().remaining([], listed=False))
            record.note(steps.keeper.notes)
            make_safe(nodes, safeguards, self.until)
            look_ahead(nodes, steps.from_on(nodes.name), self.until)
            record.note({notes.BEGUN_STEPS: [nodes.name]})
        steps.keeper.close()
        steps.fence.put_up()
        with View() as view:  # Machines may have come since `preflight`.
            for system in machines.systems(steps.cluster):
                record.note(system.refuse_anothers(view))
        Clearing(nodes, self.until, steps.fence.put_up).run()
        steps.stop_watching()
        if last_look.loses_workload(steps.cluster):
            last_look.take(steps.cluster, steps.all.values())
        self._lock.leave_workload()

    def _preflight(self, say: Callable[[str], None]) -> None:
        if not self.steps:
            self.admit(record := lookup.open_record(self.target, self.options, self.brake))
            cluster = Cluster(record, self.options)
            self._closing.callback(cluster.close)
            self.steps = Steps(cluster, self.report)
            self._closing.callback(self.steps.stop_watching)
            self.steps.keeper.follow()
            self._lock = Lock(record, self._purpose)
            cluster.release_lease = self._lock.release
        assert self._lock
        cluster, preflight, steps = self.steps.cluster, self.steps.preflight, self.steps.all.values()
        for step in steps:
            step.listener = say
        rehearsal = Rehearsal(preflight, steps, self.until)
        try:
            found = preflight.check(steps, rehearsal.read_signs)
        except ForbiddenError:
            preflight.check_permissions(steps)  # Names them all, rather than this one.
            raise
        preflight.check_permissions(steps)
        preflight.look_at_nodes()
        with cluster.record.supposing():
            cluster.record.remember(found)
            rehearsal.run()
        self._lock.acquire(say)
        unlocked = self._lock.extend(cluster.uids, cluster.workload if cluster.uses_workload else None, say)
        unchecked = {*found[notes.NOT_CHECKED], *unlocked, *rehearsal.unchecked, *cluster.not_permitted}
        at_risk = self.steps.keeper.notes
        begin = partial(preflight.begin, {**found, **at_risk, notes.NOT_CHECKED: unchecked})
        # A denied safeguard should leave the record as it was. But one may cut the way to a sign, which is noted first.
        for write in (begin, rehearsal.make_safe) if any(at_risk.values()) else (rehearsal.make_safe, begin):
            write()

    def _fail(self, report: StepReport, error: TeardownError) -> None:
        if self.steps:
            error = blockers.as_blocked(self.steps.cluster, error)
        self.errors[report.name] = error
        report.state = "blocked" if isinstance(error, BlockedError | RefusedError) else "failed"
        if isinstance(error, BlockedError) and not report.blockers and not isinstance(error, ReportedError):
            report.blockers = [Blocker.of(error)]
        elif isinstance(error, RefusedError):
            self.brake.pull(str(error))  # What stops one step stops those beside it.

    def conclude(self) -> Report:
        """The report, once no step is running."""
        report, steps = self.report, self.steps
        causes = sorted(self.errors.values(), key=lambda error: isinstance(error, StoppedError))
        if steps:
            self._look_last(steps)
            report.not_checked = steps.not_checked()
        if causes and isinstance(causes[0], NoSuchTargetError) and self.options.ignore_not_found:
            return nothing_to_do(self.target, causes[0])
        if causes:
            return report.end_with(causes[0])
        if unfinished := [s.name for s in report.steps if self.includes(s.name) and s.state == "pending"]:
            return report.end_with(TeardownError(f"the step {unfinished[0]} did not run"))
        assert steps
        record = steps.cluster.record
        over = report.step("verify").state == "done" or not record.obj.finalizers
        report.outcome = "deleted" if over else "in-progress"
        return report

    def _look_last(self, steps: Steps) -> None:
        """Once, and not for a run that was stopped or has lost a server: that must end at once."""
        is_cut_off = any(isinstance(error, UnreachableError | LostError) for error in self.errors.values())
        if not (self._has_looked_last or self.began or self.brake.is_pulled or is_cut_off):
            self._has_looked_last = True
            last_look.take(steps.cluster, steps.all.values())


def nothing_to_do(target: str, error: NoSuchTargetError) -> Report:
    return Report(target=target, outcome="deleted", message=str(error), not_checked=["anything: there is no record"])
