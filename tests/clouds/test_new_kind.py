"""A new kind, in a service that the product has never called, is this one module and one line in the table."""

import pytest

from kube_teardown.clouds.aws import kinds
from kube_teardown.clouds.aws.kind import AwsKind
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.protocol import Evidence
from tests.support.direct import run_directly
from tests.support.setups import on_aws

OWNER = "example.com/cluster"


class LogGroups(AwsKind):
    """Log groups in CloudWatch. For the test, a tag names the instance that holds one."""

    name = "LogGroup"
    read_actions = ("logs:DescribeLogGroups", "logs:ListTagsLogGroup")
    delete_actions = ("logs:DeleteLogGroup",)
    name_tag = OWNER

    def find(self, aws, filters):
        for item in aws.pages("logs", "describe_log_groups", "logGroups", limit=2):
            tags = aws.call("logs", "list_tags_log_group", logGroupName=item["logGroupName"])["tags"]
            holders = (tags["written-by"],) if "written-by" in tags else ()
            yield AwsResource(self.name, item["logGroupName"], tags, attached_to=holders)

    def delete(self, aws, resource):
        aws.call("logs", "delete_log_group", logGroupName=resource.id)


KIND = LogGroups()


@pytest.fixture(autouse=True)
def in_the_table(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, __name__])


def names_in(logs):
    return {group["logGroupName"] for group in logs.describe_log_groups()["logGroups"]}


def test_it_waits_for_what_holds_it(account, ours, connect, clean):
    node, logs = ours.create("instance", "node"), account.client("logs")
    logs.create_log_group(logGroupName="held", tags={OWNER: "ci-1", "written-by": node})
    cloud = connect()

    found = {finding.name: finding for finding in cloud.find(Evidence())}
    assert (found["held"].act, found["held"].reason) == (None, f"it waits for Instance {node}")

    found[node].act()
    logs.untag_log_group(logGroupName="held", tags=["written-by"])
    assert (clean(cloud), names_in(logs)) == ({}, set())


def test_a_teardown_deletes_it_unless_it_is_kept_or_someone_elses(sandbox):
    cluster = on_aws(sandbox)
    logs, owned = sandbox.aws.client("logs"), cluster.cloud.owned
    stranger = cluster.cloud.network.instance({})
    for name, tags in {
        "owned": owned,
        "marked-its-own-way": {OWNER: "ci-1"},
        "kept": owned | {"kube-teardown.dev/keep": "true"},
        "borrowed": owned | {"written-by": stranger},
        "neighbours": {OWNER: "prod"},
    }.items():
        logs.create_log_group(logGroupName=name, tags=tags)

    report = run_directly(cluster)

    assert (report.exit_code, names_in(logs)) == (0, {"kept", "borrowed", "neighbours"})
    assert {r.name: (r.action, r.reason) for r in report.step("cloud").resources if r.kind == "LogGroup"} == {
        "owned": ("delete", ""),
        "marked-its-own-way": ("delete", ""),
        "kept": ("keep", "LogGroup kept has the tag kube-teardown.dev/keep"),
        "borrowed": ("keep", f"it is used by Instance {stranger}, which is not the cluster's"),
    }
    assert "LogGroup" in report.step("cloud").notes[-1]
