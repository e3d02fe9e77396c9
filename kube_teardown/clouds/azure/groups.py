"""Resource groups that go with the cluster. Azure deletes a group with all that is in it, whatever was to be kept."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kube_teardown.clouds.azure import commands, ids, kinds, reading
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.marks import BALANCER_NAME
from kube_teardown.clouds.azure.owning.balancers import stranger_in
from kube_teardown.clouds.azure.sparing import says_retain, why_spared
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.clouds.order import UNTAG
from kube_teardown.clouds.resources import Role
from kube_teardown.findings import Finding

CLUSTER_API_TAG = "sigs.k8s.io_cluster-api-provider-azure_cluster_"
MOVABLE = (kinds.DISK, kinds.SNAPSHOT, kinds.ADDRESS)


class Fate(NamedTuple):
    system: str
    """What deletes the group with the cluster."""
    is_ours: bool
    """Whether this teardown sets that off."""

    def of(self, group: str) -> str:
        when = "after this step" if self.is_ours else "if the cluster is deleted later"
        return f"{self.system} deletes the resource group {group} with all that is in it {when}"


def fates(survey: Survey) -> dict[str, Fate]:
    found = ((name, _fate(group, survey)) for name, group in survey.found.groups.items())
    return {name: fate for name, fate in found if fate}


def _fate(group: Resource, survey: Survey) -> Fate | None:
    evidence, system = survey.evidence, survey.evidence.ending_system
    if group.name in map(str.lower, evidence.doomed_groups):
        return Fate("Kubermatic", True)
    owners = {key for key, value in group.tags.items() if key.startswith(CLUSTER_API_TAG) and value == "owned"}
    if system == "cluster-api" and CLUSTER_API_TAG + evidence.ending_name.lower() in owners:
        return Fate("Cluster API", True)
    if group.name not in (survey.node_groups or {survey.own_group}):
        return None
    if "/managedclusters/" in (group.body.get("managedBy") or "").lower():
        return Fate("AKS", system == "cluster-api")
    if group.name.startswith("shoot-"):
        return Fate("Gardener", system == "gardener")
    if group.name == f"kubernetes-{group.tags.get('cluster', '').lower()}":
        return Fate("Kubermatic", False)
    return Fate("Cluster API", False) if owners else None


def the_clusters_alone(survey: Survey, doomed: Mapping[str, Fate]) -> set[str]:
    return (doomed.keys() & survey.node_groups) - {each.group for each in others_machines(survey)}


def others_machines(survey: Survey) -> list[Resource]:
    return [each for each in survey.found.of(kinds.MACHINE) if not survey.is_ours(each.id)]


def enter(ledger: Ledger, doomed: Mapping[str, Fate]) -> None:
    """Adds what must stay in those groups, though nothing ties it to the cluster."""
    for each in ledger.survey.found.of(*kinds.LISTED):
        if each.group not in doomed or each.id in ledger.verdicts or each.is_going:
            continue
        if reason := _sign_on(each, ledger) or (doomed[each.group].is_ours and _why_needed(each, ledger)):
            if each.id not in ledger.resources:
                ledger.add(each, Role.OTHER, None)
            ledger.keep(each.id, reason)


def _why_needed(resource: Resource, ledger: Ledger) -> str:
    if resource.kind is kinds.SNAPSHOT:
        return "snapshots are always kept"
    if resource.kind is kinds.DISK and reading.VOLUME_TAG in resource.tags:
        return _why_a_neighbours(resource, ledger.survey) or "it holds data"
    names = (each.name for each in resource.parts(kinds.FRONTEND))
    if not any(re.match(BALANCER_NAME, name) and not ledger.survey.marks.service_in(name) for name in names):
        return ""
    is_chosen = ledger.scope.keep_load_balancers or ledger.scope.more_kept_load_balancers
    return _why_a_neighbours(resource, ledger.survey) or ("it may serve a Service that is kept" if is_chosen else "")


def _why_a_neighbours(resource: Resource, survey: Survey) -> str:
    """For a disk or a load balancer. A machine shows another cluster only if the record knows all of this one's."""
    users = (*reading.holders(resource), *(stranger_in(survey, pool) for pool in resource.parts(kinds.POOL)))
    others = [each for each in users if ids.machine(each) and not survey.is_ours(each)]
    knows_all = survey.marks.node_groups and not survey.evidence.more_marks
    return f"it serves {others[0]}, which is not one of the cluster's machines" if others and knows_all else ""


def _sign_on(resource: Resource, ledger: Ledger) -> str | None:
    is_retained = says_retain(resource) and not ledger.scope.delete_retained
    return why_spared(resource) or ("its keep tag says retain" if is_retained else None)


def apply(findings: list[Finding], ledger: Ledger, doomed: Mapping[str, Fate]) -> None:
    """Says what will take each kept thing. If that is ours to start, it is a veto, and holds the step open."""
    for finding in (each for each in findings if each.action == "keep" and not each.veto):
        source = ledger.sources[finding.name]
        goes_by_design = source.kind in (kinds.MACHINE, kinds.INSTANCE, kinds.ROUTE) and not why_spared(source)
        if goes_by_design or not (fate := doomed.get(source.group)):
            continue
        cause = f"it is to stay ({finding.reason.partition('; it gets the tag')[0]}), but {fate.of(source.group)}"
        if not fate.is_ours:
            finding.reason += f"; {fate.of(source.group)}"
        elif _is_promised(source, ledger):
            finding.action, finding.act, finding.left_over = "wait", None, False
            finding.veto = finding.problem = cause
            finding.remedy = _remedy(source, ledger)
        else:
            finding.reason, finding.left_over = f"{finding.reason}; {fate.of(source.group)}", False


def _is_promised(resource: Resource, ledger: Ledger) -> bool:
    """Whether it was meant to stay, and is not merely something that we could not prove or could not delete."""
    scope, id = ledger.scope, resource.id
    if _sign_on(resource, ledger) or resource.kind in (kinds.SNAPSHOT, kinds.BALANCER):
        return True
    if resource.kind is kinds.DISK:
        is_kept = id in scope.kept_disks | scope.released_disks or scope.keep_volumes or scope.more_kept_disks
        return (
            is_kept or scope.awaits(ledger.resources[id]) or not (scope.dooms(id) or _may_go_unnamed(resource, ledger))
        )
    if resource.kind is kinds.ADDRESS and not reading.served_by(resource):
        return True
    made_for = ledger.resources[id].made_for if id in ledger.resources else frozenset()
    is_chosen = scope.keep_load_balancers or scope.more_kept_load_balancers or made_for & scope.kept_load_balancers
    return bool(made_for and is_chosen)


def _may_go_unnamed(disk: Resource, ledger: Ledger) -> bool:
    if _why_a_neighbours(disk, ledger.survey):
        return False
    return ledger.scope.delete_retained if says_retain(disk) else ledger.scope.delete_orphan_disks


def _remedy(resource: Resource, ledger: Ledger) -> str:
    if resource.kind is kinds.BALANCER and not why_spared(resource):
        return f"Move what it serves to another resource group. If it should go:  {commands.delete(resource)}"
    if resource.kind not in MOVABLE:
        return "Move what it serves to another cluster, and then stop keeping it."
    return (
        f"To keep it, end its use and move it:  {commands.move_out(resource)}\n"
        f"If it should go, {_way_to_release(resource, ledger)}:  {commands.delete(resource)}"
    )


def _way_to_release(resource: Resource, ledger: Ledger) -> str:
    scope, id = ledger.scope, resource.id
    is_beyond_options = why_spared(resource) or scope.keep_volumes or _why_a_neighbours(resource, ledger.survey)
    if resource.kind is kinds.DISK and not is_beyond_options:
        if id in scope.retained_disks or (says_retain(resource) and id not in scope.kept_disks):
            return "give --delete-retained, or"
        if id not in scope.kept_disks | scope.doomed_disks:
            return "give --delete-orphan-disks, or"
    return "end its use, and"


def vetoes_for_own_tags(survey: Survey, doomed: Mapping[str, Fate]) -> Iterator[Finding]:
    for name, fate in doomed.items():
        group = survey.found.groups[name]
        if fate.is_ours and (why := why_spared(group)):
            cause = f"{why}, but {fate.of(name)}"
            yield Finding(group.kind.name, name, "wait", reason=cause, veto=cause, problem=cause, remedy=UNTAG)


def file_shares(survey: Survey, doomed: Mapping[str, Fate]) -> Iterator[tuple[str, str]]:
    """The handle and group of each kept share in these groups. A handle begins with its group, if with any."""
    for handle in sorted(survey.evidence.kept_disks):
        group = handle.partition("#")[0].lower() or survey.own_group
        if handle.count("#") >= 2 and group in doomed:
            yield handle, group


def vetoes_for_file_shares(survey: Survey, doomed: Mapping[str, Fate]) -> Iterator[Finding]:
    """Only before the nodes go. We cannot see a share move, so later this would hold the step for ever."""
    for handle, group in file_shares(survey, doomed):
        if doomed[group].is_ours and survey.evidence.nodes_are_pending:
            cause = f"its volume is kept, but {doomed[group].of(group)}"
            remedy = "Copy the data to another resource group if it is needed. Then delete its volume and claim."
            yield Finding("FileShare", handle, "keep", reason=cause, veto=cause, remedy=remedy)
