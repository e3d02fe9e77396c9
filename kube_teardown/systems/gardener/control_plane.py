"""A Shoot as a control plane. Once it is confirmed and deleted, Gardener removes its machines and infrastructure."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kube_teardown import findings
from kube_teardown.diagnosis.case import quote
from kube_teardown.errors import BadInputError, LostError, RefusedError, TeardownError, TransientError
from kube_teardown.findings import Finding
from kube_teardown.kube.access import READ, Need
from kube_teardown.kube.errors import AdmissionError, UnavailableError
from kube_teardown.kube.view import View
from kube_teardown.systems.gardener import access, confirmation, guards, losses, shoots
from kube_teardown.systems.gardener.shoots import NO_SHOOT, SHOOTS, Shoot
from kube_teardown.targets import formats, notes, siblings
from kube_teardown.targets.control_plane import ControlPlane, WayIn
from kube_teardown.targets.notes import SHOOT_UID, Notes

MOST_ERRORS = 3


class ControlPlanes(ControlPlane):
    def way_in(self) -> WayIn:
        return access.way_in(self.cluster)

    def needs(self) -> Iterator[Need]:
        name, namespace = shoots.address(self.cluster)
        yield Need(self.cluster.management, SHOOTS, f"{READ} get patch delete", namespace, name)

    def guard(self) -> Notes:
        cluster, record = self.cluster, self.cluster.record
        if not cluster.management.version(SHOOTS):
            raise BadInputError(f"{cluster.management.transport.host} does not serve Gardener's API; check --context")
        if not (shoot := shoots.read(cluster)):
            return self._guard_absent()
        kept = notes.KEPT_STEPS.read(shoot.annotations)
        unchecked = guards.check(cluster, shoot)
        if not SHOOT_UID.read(record.annotations):
            guards.refuse_anothers_kubeconfig(cluster, shoot)
        if not shoot.terminating:
            siblings.refuse_if_another_names_the_cloud(cluster)
        if not cluster.has_workload and not shoot.terminating:
            self.remark(f"{shoot} is deleted unseen. {access.UNSEEN}")
        if not record.needs_workload and not shoot.terminating:  # Until then, `depends_on` does this.
            with suppress(AdmissionError, UnavailableError):  # The step waits for that API, and names it.
                self._look_inside(shoot)
        found: Notes = {SHOOT_UID: [shoot.uid], notes.KEPT_STEPS: kept, notes.NOT_CHECKED: unchecked}
        return {**found, notes.CHECKED_KEEPS: shoot.checked_keeps, **formats.needing(SHOOT_UID)}

    def _guard_absent(self) -> Notes:
        pinned = self.cluster.record.noted(SHOOT_UID)
        found = {SHOOT_UID: pinned, **formats.needing(SHOOT_UID)}
        name, namespace = shoots.address(self.cluster)
        if NO_SHOOT not in pinned:
            unseen = (
                f"that the kept volumes are still there: the Shoot {namespace}/{name} went before they were checked"
            )
            was_checked = "volumes" in self.cluster.record.noted(notes.CHECKED_KEEPS)
            return {**found, notes.NOT_CHECKED: [unseen] if self.cluster.keeps("volumes") and not was_checked else []}
        guards.refuse_if_misnamed(self.cluster)
        return {**found, notes.NOT_CHECKED: [f"the Shoot {namespace}/{name}: there was none when the teardown began"]}

    def depends_on(self, view: View) -> list[Finding]:
        shoot = self._current(view)
        if not shoot or not self.cluster.uses_workload:
            return []
        is_emptied = self.cluster.deletes_external_resources and not self.cluster.record.is_deleting_nodes
        return losses.find(self.cluster.workload, shoot, self.kept(), self.remark, is_emptied)

    def find(self, view: View) -> Iterator[Finding]:
        if not (shoot := self._current(view)):
            return
        finding = findings.delete(self.cluster.management, shoot, "Gardener deletes its machines and infrastructure")
        if shoot.terminating:
            yield _with_progress(finding, shoot)
        else:
            finding.act = partial(self._delete, shoot)
            yield finding

    def guard_cloud(self, view: View) -> None:
        guards.refuse_anothers_cloud(self.cluster, view)

    def is_gone(self, view: View) -> bool:
        return self._current(view) is None

    def release(self) -> None:
        if self.cluster.record.noted(SHOOT_UID) and (shoot := shoots.read(self.cluster)):
            confirmation.take_back(self.cluster.management, shoot)

    def _current(self, view: View) -> Shoot | None:
        return shoots.ours(self.cluster, view.get(self.cluster.management, SHOOTS, *shoots.address(self.cluster)))

    def _delete(self, shoot: Shoot) -> None:
        api = self.cluster.management
        try:
            self._check(shoot)
            kept = self.cluster.kept_steps
            self._look_inside(shoot)
            confirmation.confirm_and_delete(api, shoot, kept, partial(self._check_again, kept))
            self.cluster.record.note({notes.CHECKED_KEEPS: kept})  # For a record that outlasts the Shoot.
        finally:
            try:
                confirmation.take_back(api, shoot)
            except TeardownError as error:
                self.remark(f"{shoot} may still be confirmed ({error}); `teardown release` takes that back")

    def _check(self, shoot: Shoot) -> None:
        guards.refuse_if_released(self.cluster, shoot)
        guards.check(self.cluster, shoot)

    def _check_again(self, checked: set[str], shoot: Shoot) -> None:
        self._check(shoot)
        if self.cluster.kept_steps - checked:
            raise TransientError(f"a choice to keep came after the last look inside {shoot}")

    def _look_inside(self, shoot: Shoot) -> None:
        """Refuses for what has come since `preflight`. `--workload-gone` excuses only a server that is lost."""
        try:
            lost = losses.find(self.cluster.workload, shoot, self.kept(), self.remark)
        except LostError:
            if self.cluster.has_workload:
                raise
            return
        if lost:
            more = f" (and {len(lost) - 1} more)" if len(lost) > 1 else ""
            raise RefusedError(
                f"{shoot} is not deleted, for {lost[0].blocker(lost[0].veto, lost[0].remedy).sentence}{more}"
            )


def _with_progress(finding: Finding, shoot: Shoot) -> Finding:
    operation, errors = shoot.status.last_operation, shoot.status.last_errors
    told = f"{operation.state}, {operation.progress}%: {quote(operation.description)}"
    if operation.type != "Delete":
        finding.problem = "Gardener has not begun to delete it"
        if operation.state not in ("", "Succeeded"):
            finding.problem += f"; its {operation.type} is at {told}"
        return finding
    finding.problem = f"Gardener's deletion is at {told}"
    for error in errors[:MOST_ERRORS]:
        codes = f" ({', '.join(error.codes)})" if error.codes else ""
        finding.problem += f"; last error{codes}: {quote(error.description)}"
    if operation.state == "Failed":
        retry = finding.kubectl("annotate", "--overwrite", "gardener.cloud/operation=retry")
        finding.remedy = f"Gardener has given up. Fix the cause, and then make it try again: {retry}"
    elif errors:
        finding.remedy = "Fix that cause; Gardener keeps trying."
    return finding
