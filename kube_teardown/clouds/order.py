"""The order of deletion in all clouds. Each resource waits for what really holds it, and for nothing else."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple

from kube_teardown.clouds import keep_tag
from kube_teardown.clouds.actions import Actions
from kube_teardown.clouds.policy import Verdict, why_spared
from kube_teardown.clouds.resources import CloudResource, Role
from kube_teardown.clouds.scope import Scope
from kube_teardown.findings import Finding

UNTAG = "Remove that tag, if it should go."


class Holder(NamedTuple):
    fate: Literal["going", "kept", "stranger"]
    title: str
    verdict: Verdict | None = None


class Order:
    """Turns the verdicts on one inventory into findings. Only what is free to go now gets an act."""

    def __init__(
        self, resources: Mapping[str, CloudResource], verdicts: Mapping[str, Verdict], scope: Scope, actions: Actions
    ):
        self.resources, self.scope, self.actions, self._verdicts = resources, scope, actions, verdicts
        self._users: dict[str, list[str]] = defaultdict(list)
        self._rules: dict[str, list[CloudResource]] = defaultdict(list)
        self._taken_by: dict[str, CloudResource] = {}
        self._end_with_an_instance = {id for resource in resources.values() for id in resource.takes}
        for resource in resources.values():
            for used in resource.uses:
                if resource.role is Role.RULE:
                    self._rules[used].append(resource)
                else:
                    self._users[used].append(resource.id)
            # A load balancer's rules go before it does, since nothing else shows that they are the cluster's.
            if resource.serves and all(map(self._is_deleted, resource.serves)):
                self._rules[resource.serves[0]].append(resource)
            if self._is_deleted(resource.id):
                self._taken_by |= {id: resource for id in resource.takes if not self._is_kept(id)}

    def rules_of(self, id: str) -> list[CloudResource]:
        """Returns the rules that are revoked before this resource is deleted."""
        return self._rules[id]

    def findings(self) -> Iterator[Finding]:
        for id, verdict in self._verdicts.items():
            resource = self.resources[id]
            if verdict.action == "keep" and self._is_deleted(resource.parent):
                continue  # A rule goes with what it is in.
            finding = Finding(resource.kind, id, verdict.action, reason=verdict.reason, external_id=id)
            finding.comes_and_goes = self._comes_and_goes(resource)
            if resource.role in (Role.LOAD_BALANCER, Role.ADDRESS):
                finding.external_id = resource.name
            if id in self._taken_by:
                finding.action, finding.reason = "delete", f"{self.scope.cloud} deletes it with {self._taken_by[id]}"
            elif resource.going and verdict.action != "keep":
                finding.reason = f"{self.scope.cloud} is deleting it"
            elif verdict.doubtful:
                finding.problem, finding.remedy = verdict.reason, self._delete_or_keep(id)
            elif verdict.action == "delete":
                self._schedule(finding, resource)
                yield from self._revoke_rules_first(finding)
            if finding.action == "keep":
                finding.left_over = self._is_left_over(resource)
                self._tag(finding, resource)
            self._guard_end(finding, resource)
            self._guard_from_driver(finding, resource)
            self._guard_from_host(finding, resource)
            yield finding

    def veto(self, finding: Finding, cause: str, remedy: str) -> None:
        """What would go with the control plane also holds the step open, since that is deleted next."""
        finding.act, finding.remedy = None, remedy
        finding.problem = finding.veto = cause
        if finding.action == "keep" and self.scope.goes_with_control_plane(self.resources[finding.name]):
            finding.action = "wait"

    def _comes_and_goes(self, resource: CloudResource) -> bool:
        """Whether it is a machine, or only a part of something else."""
        is_a_machines = resource.id in self._end_with_an_instance and not self.scope.dooms(resource.id)
        return resource.going or is_a_machines or resource.role not in (Role.LOAD_BALANCER, Role.ADDRESS, Role.DISK)

    def _delete_or_keep(self, id: str) -> str:
        delete = self.actions.delete_command(id)
        keep = self.actions.tag_command(id, self.scope.keep_key, keep_tag.CHOSEN)
        return f"If it is the cluster's:  {delete}\nIf it should stay:  {keep}"

    def _is_left_over(self, resource: CloudResource) -> bool:
        """What is attached to something counts only as that does, unless one of the cluster's volumes named it."""
        id = resource.id
        if not self._verdicts[id].left_over or id in self.scope.retained_disks or self.scope.dooms(id):
            return self._verdicts[id].left_over
        holders = (holder for each in resource.attached_to for holder in self._holders(each))
        return id not in self._end_with_an_instance and all(
            holder.fate == "going" or (holder.verdict and holder.verdict.left_over) for holder in holders
        )

    def _tag(self, finding: Finding, resource: CloudResource) -> None:
        """Leaves out what will go all the same: a tag on that would be a veto, and of our own making."""
        id, verdict = resource.id, self._verdicts[resource.id]
        value = verdict.tag
        if verdict.action == "delete" and resource.role is Role.BALANCER_PART:  # Only its use shows whose part it is.
            value = max((holder.verdict.tag for holder in self._all_holders(resource) if holder.verdict), default="")
        is_a_nodes = id in self._end_with_an_instance and id not in self.scope.kept_disks
        if resource.going or is_a_nodes or self.scope.goes_with_control_plane(resource):
            return
        if value and keep_tag.lacks(resource, value) and self.actions.can_tag(id, value):
            finding.act, finding.verb = partial(self.actions.tag, id, value), "tag as kept"
            finding.reason += f"; it gets the tag {self.scope.keep_key}={value}"

    def _guard_from_driver(self, finding: Finding, disk: CloudResource) -> None:
        """Vetoes a disk whose tag says `retain` while its volume does not. The driver goes by the volume."""
        scope = self.scope
        is_safe = disk.id in scope.kept_disks or disk.id in scope.released_disks or scope.is_unseen or why_spared(disk)
        if keep_tag.says_retain(disk) and scope.dooms(disk.id) and not (is_safe or scope.delete_retained or disk.going):
            cause = f"{disk} has the tag {scope.keep_key}={keep_tag.RETAIN}, but its volume's reclaim policy is Delete"
            keep = self.actions.tag_command(disk.id, scope.keep_key, keep_tag.CHOSEN)
            self.veto(finding, cause, f"{UNTAG}\nIf it should stay:  {keep}")

    def _guard_end(self, finding: Finding, instance: CloudResource) -> None:
        """Vetoes the end of an instance that is kept or would take a kept disk along, whoever would end it."""
        if instance.is_past_saving or not (finding.action == "delete" or instance.id in self.scope.ending):
            return
        if reason := why_spared(instance):
            self.veto(finding, f"{reason}, but goes with its machine", UNTAG)
        elif kept := sorted(filter(self._is_kept, instance.takes)):
            remedy = f"Let the disk outlive it:  {self.actions.keep_disk_command(instance.id, kept[0])}"
            self.veto(finding, f"ending it would delete {kept[0]}, which is kept", remedy)

    def _guard_from_host(self, finding: Finding, resource: CloudResource) -> None:
        """Vetoes what has a keep tag, which a host does not obey. A neighbour's disk stays for another reason."""
        if resource.going or not (reason := why_spared(resource)):
            return
        is_only_tagged = resource.role is Role.DISK and finding.reason.endswith(reason)
        if is_only_tagged and self.scope.goes_with_control_plane(resource):
            remedy = f"Run again, and without --workload-gone, so that its volume can be checked. Or: {UNTAG}"
        elif resource.id not in self.scope.host_sweeps:
            return
        elif resource.role is not Role.LOAD_BALANCER:
            remedy = f"To keep it, remove the tag that marks it as owned by {self.scope.name}. Or: {UNTAG}"
        elif resource.shared_with:
            remedy = f"Give the cluster {resource.shared_with} a load balancer of its own."
        else:
            remedy = f"Move what it serves to another cluster. {UNTAG}"
        self.veto(finding, f"{reason}, but may go with the control plane", remedy)

    def _is_deleted(self, id: str) -> bool:
        return id in self._verdicts and self._verdicts[id].action == "delete"

    def _is_kept(self, disk: str) -> bool:
        found = self.resources.get(disk)
        is_tagged = bool(found and (why_spared(found) or keep_tag.says_retain(found)))
        return (is_tagged or disk in self.scope.kept_disks) and not self._is_deleted(disk)

    def _schedule(self, finding: Finding, resource: CloudResource) -> None:
        holders = self._all_holders(resource)
        by_fate = {holder.fate: holder.title for holder in reversed(holders)}
        if "kept" in by_fate:
            finding.action, finding.reason = "keep", f"it is used by {by_fate['kept']}, which is kept"
        elif "stranger" in by_fate:
            finding.reason = f"it is used by {by_fate['stranger']}, which is not the cluster's"
            if resource.blocks_when_borrowed:
                finding.problem = finding.reason
                finding.remedy = "End that use; or, to keep it, remove the cluster's tags from it."
            else:
                finding.action = "keep"
        elif holders:
            finding.reason = f"it waits for {by_fate['going']}"
        else:
            finding.act = partial(self.actions.delete, resource.id)
            finding.verb = "revoke" if resource.role is Role.RULE else "delete"

    def _revoke_rules_first(self, finding: Finding) -> Iterator[Finding]:
        """Yields the rules that hold a resource. They are revoked only once it is otherwise free to go."""
        if finding.action == "keep" or not (rules := self._rules[finding.name]):
            return
        for rule in rules:
            reason = f"it is in {rule.parent} and refers to {finding.name}"
            act = partial(self.actions.delete, rule.id) if finding.act else None
            yield Finding(rule.kind, rule.id, "delete", reason=reason, act=act, verb="revoke", comes_and_goes=True)
        if finding.act:
            finding.act, finding.reason = None, f"it waits for {rules[0]} in {rules[0].parent}"

    def _all_holders(self, resource: CloudResource) -> list[Holder]:
        return [holder for id in (*resource.attached_to, *self._users[resource.id]) for holder in self._holders(id)]

    def _holders(self, id: str) -> Iterator[Holder]:
        resource = self.resources.get(id)
        if resource is None:
            # Never a stranger: that would end the step while the cloud is still letting go.
            yield Holder("going", f"{self.scope.cloud} to let go of {id}, which is deleted")
        elif resource.attached_to:
            for holder in resource.attached_to:
                yield from self._holders(holder)
        elif resource.going:
            yield Holder("going", str(resource))
        elif verdict := self._verdicts.get(id):
            yield Holder("kept" if verdict.action == "keep" else "going", str(resource), verdict)
        else:
            yield Holder("stranger", f"{resource} ({resource.about})" if resource.about else str(resource))
