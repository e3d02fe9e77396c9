"""Tells what is stuck from what may only be slow. Only evidence counts: a finalizer that remains is none."""

from functools import partial

from kube_teardown.controllers import UNKNOWN, owner_of
from kube_teardown.diagnosis import denials, rules, webhooks
from kube_teardown.diagnosis.blockers import MOST_EXPLAINED
from kube_teardown.diagnosis.case import Case, or_none
from kube_teardown.findings import Finding, in_turn
from kube_teardown.kube.core import Claim
from kube_teardown.kube.view import View
from kube_teardown.targets.cluster import Cluster

_NEVER_PASS = (
    rules.pod_on_lost_node,
    rules.volume_never_claimed,
    rules.ingress_without_class,
    webhooks.dead_webhook,
    denials.refused_request,
)
"""The rules whose causes do not go away with time."""


def shows_a_fault(cluster: Cluster, found: list[Finding]) -> bool:
    current = in_turn(found)
    if any(finding.problem for finding in current):
        return True
    with View() as view:
        return any(or_none(partial(_is_stuck, cluster, each, view)) for each in current[:MOST_EXPLAINED])


def _is_stuck(cluster: Cluster, finding: Finding, view: View) -> bool:
    if not (finding.api and (obj := finding.obj)):
        return False
    case, deleted = Case(finding.api, obj, view, may_try=True), obj.metadata.deletion_timestamp
    warning = case.last_warning()
    if warning and (not deleted or warning.seen >= deleted.timestamp()):
        return True
    owners = [owner_of(name) for name in obj.finalizers if deleted and name not in cluster.record.step_finalizers]
    # An operator's finalizer is unknown too, and a database takes its time.
    is_an_operators = finding.external_id and not isinstance(obj, Claim)
    if UNKNOWN in owners and not is_an_operators:
        return True
    return any(map(case.is_down, owners)) or any(rule(case) for rule in _NEVER_PASS)
