"""One look at every step before anything is deleted: for a plan, and for refusing while the cluster is still whole."""

from typing import NoReturn

from kube_teardown.errors import RefusedError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.gate.rows import listed
from kube_teardown.gate.step import Step
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker
from kube_teardown.targets import signs

_OBEYED_AS_THEY_ARE = ("Service", "Ingress", "Gateway", "PersistentVolumeClaim", "PersistentVolume", "VolumeSnapshot")


class Preview:
    def __init__(self, preflight: Step, view: View):
        self._preflight, self._view = preflight, view
        self.found: dict[str, list[Finding]] = {}
        self._vetoes: list[Finding] = []
        self._planned: list[Finding] = []

    def look(self, step: Step) -> list[Finding]:
        """The step's findings. What it would note is remembered, so that later steps see what they would in a run."""
        found = [finding for finding in step.look(self._view) if finding.listed]
        step.record.remember(step.to_note(found))
        self._vetoes += step.vetoes(self._view, found)
        self._planned += step.planned(found)
        self.found[step.name] = found
        return found

    def look_ahead(self, step: Step) -> None:
        """Looks for what would stop a step whose turn has not come."""
        try:
            if obstacle := step.look_ahead(lambda: self.look(step)):
                self._preflight.remark(obstacle)
        except ForbiddenError as error:
            if step.cluster.options.step in (None, step.name):
                raise
            step.cluster.denied(f"what would stop {step.name}", f"read {error.path}")

    def look_at_signs(self) -> list[Finding]:
        """The safeguards on what no step lists. They are `preflight`'s own findings."""
        step = self._preflight
        if not step.cluster.uses_workload or step.record.is_deleting_nodes:
            return []
        kept = step.keeper.look()
        holders = [obj for obj in kept.signed if obj.type.name not in _OBEYED_AS_THEY_ARE and signs.keep_sign(obj)]
        spared = {obj.uid for obj in (*kept.contents.configs, *kept.contents.requests)} | kept.contents.externals.keys()
        if holders := [obj for obj in holders if obj.uid not in spared]:
            step.remark(
                f"keep on {listed([*map(str, holders)])} keeps the claims, volumes and load balancers that each holds, "
                "uses or owns; it keeps no pod running"
            )
        self.found[step.name] = list(kept.remaining([f for found in self.found.values() for f in found], listed=True))
        return self.found[step.name]

    @property
    def safeguards(self) -> list[Finding]:
        return [finding for found in self.found.values() for finding in found if finding.stage == MAKE_SAFE]

    def refuse_for_vetoes(self) -> None:
        """Refuses while the cluster is still whole. After that, a veto only blocks its own step."""
        self._preflight.steps.binding.check(self._planned, self._preflight.report)
        if self._preflight.record.needs_workload:
            unique = {finding.identity: finding for finding in reversed(self._vetoes)}.values()
            if blockers := [finding.blocker(finding.veto, finding.remedy) for finding in unique][::-1]:
                is_protected = any(finding.is_protected for finding in unique)
                refuse(self._preflight, blockers, "protected" if is_protected else RefusedError.cause)


def refuse(preflight: Step, blockers: list[Blocker], cause: str = RefusedError.cause) -> NoReturn:
    """Refuses, with each cause and its remedy in the report."""
    preflight.report.blockers = blockers
    more = f" (and {len(blockers) - 1} more)" if len(blockers) > 1 else ""
    raise RefusedError(f"the teardown could not end, so it does not go on: {blockers[0].sentence}{more}").because(cause)
