"""From what a step still finds to the report's blockers: one for each root, with its cause and remedy."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kube_teardown.diagnosis import rules, webhooks
from kube_teardown.diagnosis.case import Case, Cause, or_none, quote
from kube_teardown.errors import BlockedError, TeardownError
from kube_teardown.findings import MAKE_SAFE, Finding, in_turn
from kube_teardown.kube.core import Claim, Pod, Volume
from kube_teardown.kube.errors import AdmissionError, ApiError, CutOffError, ForbiddenError, UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.report import Blocker
from kube_teardown.targets.cluster import Cluster

MOST_EXPLAINED = 20
MOST_LISTED = 200
SLOW_SECONDS = 2
STOP_FIRST = "Before you start another run, stop any that still waits: Ctrl-C, or Cancel in Prefect's UI."
_RERUN = re.compile(r"^(?=.*\brun again\b)", re.IGNORECASE | re.MULTILINE)


def explain(
    cluster: Cluster,
    found: list[Finding],
    error_of: Callable[[Finding], TeardownError | None] = lambda _: None,
    is_recreated: Callable[[Finding], bool] = lambda _: False,
    may_try: bool = False,
) -> list[Blocker]:
    """The blockers of a step that waits: at least one. With `may_try`, dry runs show what a controller meets."""
    current = in_turn(found)
    claims = [finding.obj for finding in current if isinstance(finding.obj, Claim)]
    uids, names = {claim.uid for claim in claims}, {(claim.namespace, claim.name) for claim in claims}
    roots = [f for f in current if f.problem or error_of(f) or not _hangs_on_a_claim(f, uids, names)]
    roots.sort(key=lambda finding: not (finding.problem or error_of(finding)))
    with View() as view:
        explained = [
            finding.blocker(
                *_cause(cluster, finding, _case(finding, view, may_try), error_of(finding), is_recreated(finding))
            )
            for finding in roots[:MOST_EXPLAINED]
        ]
    explained += [f.blocker(*_plain(f, error_of(f))) for f in roots[MOST_EXPLAINED:MOST_LISTED]]
    return [_while_waiting(cluster, blocker) for blocker in explained]


def _while_waiting(cluster: Cluster, blocker: Blocker) -> Blocker:
    """A remedy may say to run again, but the run that shows it holds the lock."""
    if cluster.record.is_being_deleted:
        blocker.remedy = _RERUN.sub(f"{STOP_FIRST}\n", blocker.remedy, count=1)
    return blocker


def standing(
    cluster: Cluster, found: list[Finding], has_turn: bool, view: View, gave_up: bool = False
) -> list[Blocker]:
    """The blockers for `plan` and `status`: what is known to be stuck, without what nobody has tried to delete.

    `gave_up` says that a run ended blocked in this step, and so has tried.
    """
    current = in_turn(found)
    untried = [f for f in current if f.act and not f.problem and (has_turn or f.api is cluster.connected)]
    blocked = []
    for finding in untried[:MOST_EXPLAINED]:
        if (case := _case(finding, view)) and (cause := or_none(partial(webhooks.dead_webhook, case))):
            blocked.append(finding.blocker(*cause))
        elif case and gave_up and (cause := or_none(partial(webhooks.unproven_webhook, case))):
            reason = f"a run could not {finding.verb} it, and {cause.reason} must agree; only a run can ask that again"
            blocked.append(finding.blocker(reason, f"If it does not answer: {cause.remedy}"))
    if not has_turn:
        return blocked + [f.blocker(f.problem, f.remedy) for f in found if f.problem and f.outstanding][:MOST_LISTED]
    early = {str(finding) for finding in current if not finding.problem and (finding.act or _just_deleted(finding))}
    return blocked + [blocker for blocker in explain(cluster, found) if str(blocker) not in early]


def as_blocked(cluster: Cluster, error: TeardownError) -> TeardownError:
    """Makes a blocker of a workload that does not answer, and of a call that the time-out cut off."""
    if isinstance(error, UnreachableError) and (
        isinstance(error, CutOffError) or not cluster.is_management(error.host)
    ):
        return cluster.lost(error)
    return error


def as_ending(cluster: Cluster, error: TeardownError) -> TeardownError:
    """For an error that ends a step. A record inside the cluster can meet a webhook that went with the nodes."""
    record = cluster.stored
    if not isinstance(error, AdmissionError) or error.is_denial:
        return as_blocked(cluster, error)
    if record and record.in_workload and record.is_deleting_nodes:
        with suppress(TeardownError), View() as view:
            cause = webhooks.rejection(Case(record.api, record.obj, view), error)
            return BlockedError(cause.reason, cause.remedy, record.obj.type.name, record.obj.name, record.obj.namespace)
    return error


def of_error(cluster: Cluster, error: TeardownError) -> Blocker:
    """The blocker of a step that could not even look."""
    if isinstance(error := as_blocked(cluster, error), BlockedError):
        return _while_waiting(cluster, Blocker.of(error))
    remedy = "Bring that API back: what it holds cannot be taken for gone while it does not answer."
    if isinstance(error, ForbiddenError):
        remedy = "Grant that permission."
    elif isinstance(error, AdmissionError):
        remedy = "Bring that webhook's backend back: the objects behind it cannot be read without it."
    asked = f" (asking for {error.path})" if isinstance(error, ApiError) and error.path else ""
    return Blocker(kind="Cluster", name=str(cluster.target), reason=quote(str(error)) + asked, remedy=remedy)


def _hangs_on_a_claim(finding: Finding, uids: set[str], names: set[tuple[str, str]]) -> bool:
    """The claim's blocker tells the whole chain."""
    obj = finding.obj
    if isinstance(obj, Pod):
        return any((obj.namespace, name) in names for name in obj.claims)
    return isinstance(obj, Volume) and obj.claim_uid in uids


def _just_deleted(finding: Finding) -> bool:
    deleted = finding.obj.metadata.deletion_timestamp if finding.obj else None
    return bool(deleted and finding.api and (finding.api.transport.now() - deleted).total_seconds() < SLOW_SECONDS)


def _case(finding: Finding, view: View, may_try: bool = False) -> Case | None:
    return Case(finding.api, finding.obj, view, may_try, finding.secret) if finding.api and finding.obj else None


def _cause(
    cluster: Cluster, finding: Finding, case: Case | None, error: TeardownError | None, is_recreated: bool
) -> Cause:
    if isinstance(error, UnreachableError):
        return Cause(str(error), cluster.lost(error).remedy)
    if not case or finding.problem:
        return _plain(finding, error)

    def ask() -> Cause | None:
        if isinstance(error, AdmissionError):
            return webhooks.rejection(case, error)
        if error or finding.stage == MAKE_SAFE:
            return None
        if is_recreated:
            return rules.made_again(case)
        if cluster.stored and case.obj.uid == cluster.stored.obj.uid:
            ours = cluster.record.step_finalizers
            others = [name for name in case.obj.finalizers if name not in ours]
            return rules.held_by(replace(case, secret=cluster.stored.holds_keys), others) if others else None
        if cause := rules.cause_of(case):
            return cause
        reason, remedy = _plain(finding, None)
        return Cause(reason + case.reported(), remedy)

    return or_none(ask) or _plain(finding, error)


def _plain(finding: Finding, error: TeardownError | None) -> Cause:
    if isinstance(error, BlockedError):
        return Cause(error.reason, error.remedy)
    if finding.problem:
        return Cause(finding.problem, finding.remedy)
    if error:
        return Cause(f"could not {finding.verb}: {quote(str(error))}", finding.remedy)
    if finding.stage == MAKE_SAFE:
        remedy = "Stop whatever undoes that change."
        return Cause(f"to spare what is kept we must {finding.verb}, and do not see that done", remedy)
    if finding.obj and finding.obj.terminating and finding.obj.finalizers:
        return Cause(f"finalizer {', '.join(finding.obj.finalizers)} remains")
    return Cause("it is not gone yet" + (f": {finding.reason}" if finding.reason else ""), finding.remedy)
