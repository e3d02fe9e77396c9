"""One run on one cluster: its steps, its Lease and its report. It knows nothing of Prefect."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from kube_teardown import durations
from kube_teardown.clusters import lookup
from kube_teardown.clusters.cluster import Cluster
from kube_teardown.clusters.record import WORKLOAD_STEPS, Record
from kube_teardown.diagnosis import blockers
from kube_teardown.errors import BlockedError, NoSuchTargetError, RefusedError, StoppedError, TeardownError
from kube_teardown.kube.brake import Brake
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.lease import Lease
from kube_teardown.options import Options
from kube_teardown.report import Blocker, Report, State, StepReport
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
from kube_teardown.tasks.step import Step, pass_gate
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
        self.cluster = cluster
        self.all = {step.name: step(cluster, report.step(step.name)) for step in STEPS}
        preflight, fence, verify = self.all["preflight"], self.all["fence"], self.all["verify"]
        assert isinstance(fence, Fence)
        assert isinstance(preflight, Preflight)
        assert isinstance(verify, Verify)
        self.preflight, self.fence, self.verify = preflight, fence, verify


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
        self._lease: Lease | None = None
        self._closing = ExitStack()
        self._idle = threading.Condition()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.brake.pull("the run was cancelled")
        with self._idle:  # The Lease must outlast our last write.
            stopped = self._idle.wait_for(lambda: not self.began, timeout=3)
        if self._lease and stopped:
            self._lease.release()
        elif self._lease:
            self._lease.abandon()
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
        if isinstance(step, Fence):
            step.put_up()
            return
        if self.options.step and step.name in WORKLOAD_STEPS and not self.options.workload_gone:
            assert self.steps
            self.steps.fence.put_up()  # A step that runs alone still needs what it deletes to stay away.
        Clearing(step, self.until).run()

    def _preflight(self, say: Callable[[str], None]) -> None:
        if not self.steps:
            self.admit(record := lookup.open_record(self.target, self.options, self.brake))
            cluster = Cluster(record, self.options)
            self._closing.callback(cluster.close)
            self.steps = Steps(cluster, self.report)
            self._lease = Lease(cluster.management, cluster.record.lease_name, self._purpose)
            cluster.release_lease = self._lease.release
        assert self._lease
        preflight, steps = self.steps.preflight, self.steps.all.values()
        for step in steps:
            step.listener = say
        try:
            found = preflight.check(steps)
        except ForbiddenError:
            preflight.check_permissions(steps)  # Names them all, rather than this one.
            raise
        preflight.check_permissions(steps)
        preflight.look_at_nodes()
        self._lease.acquire(say)
        preflight.begin(found)

    def _fail(self, report: StepReport, error: TeardownError) -> None:
        if self.steps:
            error = blockers.as_blocked(self.steps.cluster, error)
        self.errors[report.name] = error
        report.state = "blocked" if isinstance(error, BlockedError | RefusedError) else "failed"
        if isinstance(error, BlockedError) and not report.blockers:
            report.blockers = [Blocker.of(error)]
        elif isinstance(error, RefusedError):
            self.brake.pull(str(error))  # What stops one step stops those beside it.

    def conclude(self) -> Report:
        """The report, once no step is running."""
        report, steps = self.report, self.steps
        causes = sorted(self.errors.values(), key=lambda error: isinstance(error, StoppedError))
        if steps:
            report.not_checked = list(steps.verify.not_checked())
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


def nothing_to_do(target: str, error: NoSuchTargetError) -> Report:
    return Report(target=target, outcome="deleted", message=str(error), not_checked=["anything: there is no record"])
