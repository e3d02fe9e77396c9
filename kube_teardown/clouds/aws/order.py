"""Turns verdicts into findings. Each resource waits for what really holds it, and for nothing else."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from kube_teardown.clouds.aws.inventory import Inventory
from kube_teardown.clouds.aws.kinds import KINDS
from kube_teardown.clouds.aws.ownership import Cluster, Verdict, judge
from kube_teardown.clouds.aws.resources import Kind, Resource
from kube_teardown.findings import Finding


class Holder(NamedTuple):
    fate: Literal["going", "kept", "stranger"]
    title: str


def aws_command(region: str, *arguments: str) -> str:
    return shlex.join(["aws", *arguments, "--region", region])


class Order:
    def __init__(self, inventory: Inventory, cluster: Cluster, region: str, delete: Callable[[Resource], None]):
        self._inventory, self._cluster, self._region, self._delete = inventory, cluster, region, delete
        self._verdicts = {id: verdict for id, r in inventory.items() if (verdict := judge(r, cluster))}
        self._users: dict[str, list[str]] = defaultdict(list)
        self._rules: dict[str, list[Resource]] = defaultdict(list)
        self._taken_by: dict[str, Resource] = {}
        for resource in inventory.values():
            for group in resource.uses:
                if resource.kind == Kind.RULE:
                    self._rules[group].append(resource)
                else:
                    self._users[group].append(resource.id)
            if resource.takes and self._verdicts.get(resource.id) == Verdict("delete"):
                self._taken_by |= dict.fromkeys(set(resource.takes) - cluster.kept_disks, resource)

    def findings(self) -> Iterator[Finding]:
        for id, verdict in self._verdicts.items():
            resource = self._inventory[id]
            finding = Finding(resource.kind.value, id, verdict.action, reason=verdict.reason)
            if id in self._taken_by:
                finding.action, finding.reason = "delete", f"AWS deletes it with {self._taken_by[id]}"
            elif resource.going and verdict.action != "keep":
                finding.reason = "AWS is deleting it"
            elif verdict.doubtful:
                command = aws_command(self._region, "ec2", "terminate-instances", "--instance-ids", id)
                finding.problem = verdict.reason
                finding.remedy = f"If it is not the cluster's, remove the tag. If it is:  {command}"
            elif verdict.action == "delete":
                self._schedule(finding, resource)
                yield from self._untangle(finding)
            yield finding

    def _schedule(self, finding: Finding, resource: Resource) -> None:
        holders = [h for id in (*resource.attached_to, *self._users[resource.id]) for h in self._holders(id)]
        by_fate = {holder.fate: holder.title for holder in reversed(holders)}
        if "kept" in by_fate:
            finding.action, finding.reason = "keep", f"it is used by {by_fate['kept']}, which is kept"
        elif "stranger" in by_fate:
            finding.reason = f"it is used by {by_fate['stranger']}, which is not the cluster's"
            if KINDS[resource.kind].blocks_when_borrowed:
                finding.problem = finding.reason
                finding.remedy = "End that use; or, to keep it, remove the cluster's tags from it."
            else:
                finding.action = "keep"
        elif holders:
            finding.reason = f"it waits for {by_fate['going']}"
        elif kept := self._cluster.kept_disks.intersection(resource.takes):
            finding.problem = f"ending it would delete {min(kept)}, the disk of a kept volume"
            finding.remedy = f"Detach {min(kept)}, or switch off its DeleteOnTermination."
        else:
            finding.act = partial(self._delete, resource)

    def _untangle(self, group: Finding) -> Iterator[Finding]:
        """A rule is revoked only once its group has no members, when it can no longer admit anything."""
        if group.action == "keep" or not (rules := self._rules[group.name]):
            return
        for rule in rules:
            reason = f"it is in {rule.parent} and refers to {group.name}"
            act = partial(self._delete, rule) if group.act else None
            yield Finding(rule.kind.value, rule.id, "delete", reason=reason, act=act, verb="revoke")
        if group.act:
            group.act, group.reason = None, f"it waits for {rules[0]} in {rules[0].parent}"

    def _holders(self, id: str) -> Iterator[Holder]:
        resource = self._inventory.get(id)
        if resource is None:
            # Never a stranger: that would end the step while AWS is still letting go.
            yield Holder("going", f"AWS to let go of {id}, which is deleted")
        elif resource.attached_to:
            for holder in resource.attached_to:
                yield from self._holders(holder)
        elif resource.going:
            yield Holder("going", str(resource))
        elif verdict := self._verdicts.get(id):
            yield Holder("kept" if verdict.action == "keep" else "going", str(resource))
        else:
            yield Holder("stranger", str(resource))
