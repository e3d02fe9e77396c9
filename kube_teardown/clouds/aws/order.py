"""Turns verdicts into findings. Each resource waits for what really holds it, and for nothing else."""

import json
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from kube_teardown.clouds.aws.inventory import Inventory
from kube_teardown.clouds.aws.kinds import KINDS
from kube_teardown.clouds.aws.ownership import SIGNS, Cluster, Verdict, judge, why_spared
from kube_teardown.clouds.aws.resources import NLB_RULE, Kind, Resource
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
                self._taken_by |= {id: resource for id in resource.takes if not self._is_kept(id)}

        self._add_openings([r for r in inventory.values() if r.kind == Kind.RULE and r.name.startswith(NLB_RULE)])

    def _add_openings(self, rules: list[Resource]) -> None:
        """A network load balancer's rules go before it does, since only its name shows that they are ours."""
        doomed = {id.split("/")[-2]: id for id, v in self._verdicts.items() if "/net/" in id and v.action == "delete"}
        served: dict[str, set[str]] = defaultdict(set)
        for rule in rules:
            served[rule.parent] |= {rule.name.partition("=")[2]} - {""}
        for rule in rules:
            # The rule for MTU discovery names none, and serves every load balancer of its group.
            names = {rule.name.partition("=")[2]} - {""} or served[rule.parent]
            if names and names <= doomed.keys():
                self._rules[doomed[min(names)]].append(rule)

    def rules_of(self, id: str) -> list[Resource]:
        """Those that are revoked before it goes."""
        return self._rules[id]

    def findings(self) -> Iterator[Finding]:
        for id, verdict in self._verdicts.items():
            resource = self._inventory[id]
            finding = Finding(resource.kind.value, id, verdict.action, reason=verdict.reason, external_id=id)
            if resource.kind in (Kind.LOAD_BALANCER, Kind.ADDRESS):
                finding.external_id = resource.name
            if id in self._taken_by:
                finding.action, finding.reason = "delete", f"AWS deletes it with {self._taken_by[id]}"
            elif resource.going and verdict.action != "keep":
                finding.reason = "AWS is deleting it"
            elif verdict.doubtful:
                finding.problem, finding.remedy = verdict.reason, self._either_way(resource)
            elif verdict.action == "delete":
                self._schedule(finding, resource)
                yield from self._untangle(finding)
            self._guard_end(finding, resource)
            yield finding

    def _either_way(self, resource: Resource) -> str:
        if resource.kind == Kind.INSTANCE:
            delete = ["ec2", "terminate-instances", "--instance-ids", resource.id]
            tag = ["ec2", "create-tags", "--resources", resource.id]
        elif resource.id.startswith("arn:"):
            delete = ["elbv2", "delete-load-balancer", "--load-balancer-arn", resource.id]
            tag = ["elbv2", "add-tags", "--resource-arns", resource.id]
        else:
            delete = ["elb", "delete-load-balancer", "--load-balancer-name", resource.id]
            tag = ["elb", "add-tags", "--load-balancer-names", resource.id]
        keep = aws_command(self._region, *tag, "--tags", f"Key={SIGNS[0]},Value=true")
        return f"If it is the cluster's:  {aws_command(self._region, *delete)}\nIf it should stay:  {keep}"

    def _guard_end(self, finding: Finding, instance: Resource) -> None:
        """Whoever ends the instance, we or its machine's controller, would end what is kept with it."""
        if instance.going or not (finding.action == "delete" or instance.id in self._cluster.ending):
            return
        if reason := why_spared(instance):
            finding.veto, finding.remedy = f"{reason}, but goes with its machine", "Remove that tag, if it should go."
        elif kept := sorted(id for id in instance.takes if self._is_kept(id)):
            finding.act = None
            finding.problem = finding.veto = f"ending it would delete {kept[0]}, which is kept"
            mapping = json.dumps([{"DeviceName": instance.takes[kept[0]], "Ebs": {"DeleteOnTermination": False}}])
            change = ("modify-instance-attribute", "--instance-id", instance.id, "--block-device-mappings", mapping)
            finding.remedy = f"Let the disk outlive it:  {aws_command(self._region, 'ec2', *change)}"

    def _is_kept(self, disk: str) -> bool:
        return disk in self._cluster.kept_disks or bool(disk in self._inventory and why_spared(self._inventory[disk]))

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
        else:
            finding.act = partial(self._delete, resource)

    def _untangle(self, group: Finding) -> Iterator[Finding]:
        """A rule is revoked only once its group or load balancer is free to go, when nothing needs it any more."""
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
