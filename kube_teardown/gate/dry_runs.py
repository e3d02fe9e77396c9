"""Tries the steps' writes as server-side dry runs, so that a policy's denial is met while the cluster is whole."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kube_teardown import findings
from kube_teardown.diagnosis import denials, webhooks
from kube_teardown.diagnosis.case import Case, Cause, quote
from kube_teardown.errors import BlockedError, TransientError
from kube_teardown.findings import MAKE_SAFE, Finding
from kube_teardown.gate.preview import refuse
from kube_teardown.gate.step import Step
from kube_teardown.kube import discovery
from kube_teardown.kube.core import Claim
from kube_teardown.kube.errors import AdmissionError, ApiError, is_reserved, redacted
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker
from kube_teardown.tables.order import keepable, turn_of
from kube_teardown.targets.signs import KEEP

SAMPLE = 8
"""Of each kind, namespace and write. Objects that differ in their labels or annotations come first."""
CHECK = "whether a policy or a webhook would deny a delete"
DEFER = "If the teardown itself will meet it, run again with: --defer-vetoes"


class Trial(NamedTuple):
    step: str
    finding: Finding
    is_patch: bool

    @property
    def verb(self) -> str:
        return self.finding.verb if self.is_patch else "delete"

    @property
    def makes_safe(self) -> bool:
        return self.is_patch and self.finding.stage == MAKE_SAFE


class DryRuns:
    def __init__(self, preflight: Step, found: Mapping[str, list[Finding]], view: View):
        self._preflight, self._cluster, self._found, self._view = preflight, preflight.cluster, found, view
        self.unchecked: set[str] = set()
        self._obeying: dict[object, bool | None] = {}
        """For each version of an API group. None if we may not ask."""
        self._gone: dict[tuple[str, int], list[Finding]] = {}
        self._patched: dict[str, list[tuple[str, Finding]]] = defaultdict(list)
        for step in found:
            for finding in (finding for finding in found[step] if finding.patch):
                self._patched[finding.identity].append((step, finding))

    def run(self) -> None:
        """Refuses for a denial. Raises BlockedError for a webhook that does not answer."""
        trials = [trial for trial in self._sample() if self._can_be_tried(trial.finding)]
        with ThreadPoolExecutor(8) as pool:
            errors = list(pool.map(_try, trials))
        failed = [(trial, error) for trial, error in zip(trials, errors, strict=True) if error]
        if vetoes := [veto for trial, error in failed if _is_denial(error) and (veto := self._veto(trial, error))]:
            refuse(self._preflight, vetoes)
        for trial, error in zip(trials, errors, strict=True):
            if cause := self._outage(trial, error):
                finding = trial.finding
                raise BlockedError(*cause, finding.kind, finding.name, finding.namespace)

    def _sample(self) -> Iterator[Trial]:
        groups: dict[object, dict[object, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for trial in self._all():
            obj = trial.finding.obj
            assert obj
            likeness = frozenset(obj.labels.items()), frozenset(obj.annotations), obj.finalizers
            groups[trial.finding.api, obj.type, obj.namespace, trial.verb.split()[0]][likeness].append(trial)
        for group in groups.values():
            ranked = sorted(
                ((n, trial) for alike in group.values() for n, trial in enumerate(alike)), key=lambda p: p[0]
            )
            yield from (trial for _, trial in ranked[:SAMPLE])

    def _all(self) -> Iterator[Trial]:
        own = []
        if (record := self._cluster.stored) and record.obj.uid:
            own = [findings.delete(record.api, record.obj)]
            own[0].secret = record.holds_keys
        for step, found in ((self._preflight.name, own), *self._found.items()):
            for finding in found:
                if finding.patch:
                    yield Trial(step, finding, is_patch=True)
                if finding.action == "delete" and finding.obj and not finding.obj.terminating:
                    yield Trial(step, finding, is_patch=False)

    def _can_be_tried(self, finding: Finding) -> bool:
        assert finding.api
        assert finding.obj
        api, kind = finding.api, finding.obj.type
        if (key := (api, kind.group, api.version(kind), kind.aggregated)) not in self._obeying:
            self._obeying[key] = None
            with self._cluster.if_permitted(f"{CHECK} of a custom kind", "get", discovery.API_SERVICES):
                self._obeying[key] = discovery.obeys_dry_runs(api, kind)
        if self._obeying[key] is False:
            self.unchecked.add(f"{CHECK} of {kind.resource}: their server may take a dry run for a real one")
        return bool(self._obeying[key])

    def _veto(self, trial: Trial, error: ApiError) -> Blocker | None:
        finding = trial.finding
        said = quote(str(redacted(error, str(finding)) if finding.secret else error))
        if "does not support dry run" in str(error):
            self.unchecked.add(f"{CHECK} of {finding}: {said}")
        elif trial.makes_safe:
            remedy = "Allow that write, or make the change yourself."
            return finding.blocker(
                f"to spare what is kept we must {trial.verb}, and the server denies it: {said}", remedy
            )
        elif self._cluster.options.defer_vetoes:
            self._preflight.remark(f"{finding} may block {trial.step}: {said}")
        elif denials.may_be_lifted(_case(finding, self._view), str(error), *self._before(trial)):
            self._preflight.remark(f"{finding} cannot go yet, for a cause that the teardown removes first: {said}")
        else:
            remedy = _leave_it(trial) if is_reserved(str(error)) else f"{webhooks.MEET_IT}\n{DEFER}"
            return finding.blocker(f"the server denies a dry run of `{trial.verb}`: {said}", remedy)
        return None

    def _before(self, trial: Trial) -> tuple[list[Finding], list[Finding]]:
        """What is gone before this write could be needed, and the patches that its own object gets first."""
        ours = trial.finding
        patched = [] if trial.is_patch else self._patched.get(ours.identity, [])
        if (key := (trial.step, ours.stage)) not in self._gone:
            self._gone[key] = [
                other
                for step, found in self._found.items()
                for other in found
                if other.action != "keep"
                and (other.stage < ours.stage if step == trial.step else turn_of(step) <= turn_of(trial.step))
            ]
        return self._gone[key], [finding for step, finding in patched if turn_of(step) <= turn_of(trial.step)]

    def _outage(self, trial: Trial, error: ApiError | None) -> Cause | None:
        """A webhook that does not answer this write, or the update by which a controller takes its finalizer off."""
        finding = trial.finding
        if self._cluster.options.defer_vetoes:
            return None
        if isinstance(error, AdmissionError) and not error.is_denial:
            return webhooks.rejection(_case(finding, self._view), error)
        is_inside = self._cluster.uses_workload and finding.api is self._cluster.workload
        return webhooks.dead_webhook(_case(finding, self._view)) if is_inside and not trial.is_patch else None


def _leave_it(trial: Trial) -> str:
    keeping = f" Or leave it, with all else of its step: --keep-{trial.step}" if trial.step in keepable() else ""
    if isinstance(claim := trial.finding.obj, Claim) and (volume := claim.spec.volume_name):
        keeping = f" To leave only this, annotate the PersistentVolume {volume} with {KEEP}=true.{keeping}"
    return f"No role allows that: the cluster's provider manages it. Switch off the add-on that made it.{keeping}"


def _case(finding: Finding, view: View) -> Case:
    assert finding.api
    assert finding.obj
    return Case(finding.api, finding.obj, view)


def _is_denial(error: ApiError) -> bool:
    return not isinstance(error, AdmissionError) or error.is_denial


def _try(trial: Trial) -> ApiError | None:
    api, obj, patch = trial.finding.api, trial.finding.obj, trial.finding.patch
    assert api
    assert obj
    try:
        if trial.is_patch and patch:
            api.patch(obj, patch, dry_run=True)
        else:
            api.delete(obj, dry_run=True)
    except ApiError as error:
        if isinstance(error, TransientError):
            raise (redacted(error, str(obj)) if trial.finding.secret else error) from None
        return error
    return None
