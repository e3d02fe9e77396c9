"""Finds what dead clusters have left in one region. It only reads, and lists each kind once."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from kube_teardown.clouds.aws import life, ownership, scoping, tags, vpc
from kube_teardown.clouds.aws.actions import AwsActions
from kube_teardown.clouds.aws.keep_tags import KeepTags
from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.clouds.aws.spot import SpotRequests
from kube_teardown.clouds.aws.survey import Survey
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.protection import Protections
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.clouds.scan import DeadClusterReport
from kube_teardown.report import Resource
from kube_teardown.tables import systems

DEAD = Evidence(is_dead=True, control_plane_is_gone=True, is_unseen=True)
"""What a plan of `aws/` with no option goes by."""
NOT_SEARCHED = (
    "buckets, IAM, file systems, databases, NAT gateways, subnets and VPCs, launch templates, log groups, DNS records, "
    "and whatever has no cluster's tag"
)


@dataclass(frozen=True)
class Found:
    account: str
    reports: list[DeadClusterReport]
    resources: Inventory
    """Those that the reports list. A row's `name` is its id here."""
    not_checked: list[str]
    """What holds for the whole region."""
    living: set[str]


def search(client: Calls, region: str, min_age_seconds: float = 0) -> Found:
    """Raises a TeardownError if anything cannot be read, since what was not seen may be alive."""
    return _Search(client, region, datetime.now(UTC) - timedelta(seconds=min_age_seconds)).run()


class _Search:
    def __init__(self, client: Calls, region: str, made_before: datetime):
        self._client, self._region, self._made_before = client, region, made_before
        self._account = client.call("sts", "get_caller_identity")["Account"]
        self._survey = Survey(client)
        self._living = life.in_eks(client)
        names = self._survey.marked.keys() - self._living - {""}
        self._signs = life.Signs(client, self._survey).of(names)
        self._living |= self._signs.keys()
        self._dead = names - self._living
        self._reported: Inventory = {}
        self._too_young: set[str] = set()

    def run(self) -> Found:
        reports = [report for name in sorted(self._dead) for report in self._reports(name)]
        return Found(self._account, reports, self._reported, list(self._not_checked()), self._living)

    def _reports(self, name: str) -> Iterator[DeadClusterReport]:
        """One for each VPC. What is in none, such as a disk, is listed under the first, so that it counts once."""
        listed = self._survey.about(name)
        found = {id: each for id, each in listed.items() if not each.gone}
        ended = {id: each for id, each in listed.items() if each.gone}
        vpcs: list[str | None] = [*sorted(vpc.showing(name, found))]
        for vpc_id in vpcs or [None]:
            rows = [row for row in self._plan(name, vpc_id, found, ended) if row.name not in self._reported]
            rows = [row for row in rows if row.action != "keep" or self._is_its_own(found[row.name], name, vpc_id)]
            dates = {row.name: date for row in rows if (date := found[row.name].created_at)}
            young = {id for id, date in dates.items() if date > self._made_before}
            if young and young == dates.keys():  # What has no date is then probably as young.
                self._too_young.add(name)
            elif rows:
                report = self._report(name, vpc_id if len(vpcs) > 1 else None, young)
                report.oldest = min(dates.values(), default=None)
                report.resources = [row for row in rows if row.name not in young]
                self._reported |= {row.name: found[row.name] for row in report.resources}
                yield report

    def _plan(self, name: str, vpc_id: str | None, found: Inventory, ended: Inventory) -> Iterator[Resource]:
        aws, region = self._client, self._region
        resources = {id: ownership.described(each) for id, each in found.items()}
        scope = scoping.scope_of(name, vpc_id, DEAD, found, ended, resources.values())
        actions = AwsActions(aws, region, found, Protections(), SpotRequests(aws, region), KeepTags(aws))
        order = Order(resources, ownership.verdicts(found, resources, scope), scope, actions)
        return iter({finding.name: finding.resource() for finding in order.findings()}.values())

    def _is_its_own(self, kept: AwsResource, name: str, vpc_id: str | None) -> bool:
        """A plan also lists what is a neighbour's, or only mentions the name. That is no cost of this cluster's."""
        names = ownership.clusters_named(kept)
        is_shared = kept.tags.get(tags.CLUSTER + name) == "shared" or not names <= self._dead
        return name in names and not is_shared and kept.vpc in (None, vpc_id)

    def _report(self, name: str, vpc_id: str | None, young: Collection[str]) -> DeadClusterReport:
        target = f"aws/{self._region}/{name}"
        report = DeadClusterReport(
            cluster=name,
            account=self._account,
            region=self._region,
            target=target,
            command=shlex.join(["teardown", "delete", target, *(["--aws-vpc", vpc_id] if vpc_id else [])]),
            evidence=life.EVIDENCE,
            not_checked=[life.HIBERNATED, *life.doubts(self._survey, name)],
        )
        if not re.fullmatch(systems.named("aws").name_pattern, name):
            report.command = ""
            report.not_checked.append("no target can have this name, so delete its resources yourself")
        if young:
            report.not_checked.append(
                f"resources younger than --min-age: {len(young)}, such as {min(young)}. The command covers them too"
            )
        return report

    def _not_checked(self) -> Iterator[str]:
        marked = self._survey.marked
        spread = [name for name in marked.keys() - self._dead if len({each.vpc for each in marked[name]} - {None}) > 1]
        by_rule = [name for name, sign in self._signs.items() if sign.startswith(life.BY_RULE)]
        for names, what in (
            (by_rule, "names that count as alive only because a node's security group admits one of theirs"),
            (spread, "living names that are tagged in several VPCs, of which one may be a dead namesake's"),
            (self._too_young, "dead names whose resources are younger than --min-age"),
        ):
            if names:
                yield f"{what}: {len(names)} in {self._region}, such as {min(names)}"
        found = {id: each for id, each in self._survey.listed.items() if not each.gone}
        yield from ownership.about_nameless(ownership.nameless_disks(found), self._region, "a dead cluster's")
        yield NOT_SEARCHED
