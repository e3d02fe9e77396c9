"""What the tests of DNS records read from a cluster and from a report."""

from kube_teardown.tables import order
from tests.support.direct import in_the_sandboxs_aws, new_run, options_for
from tests.support.waiting import eventually


def address_of(cluster, service):
    status = eventually(lambda: cluster.workload.get("Service", service)["status"]["loadBalancer"])
    return status["ingress"][0]["hostname"]


def rows_of(report):
    """The DNS records that a report lists, by name."""
    return {row.name: row for row in report.step("cloud").resources if row.kind == "DnsRecord"}


def stop_before_cloud(cluster):
    with in_the_sandboxs_aws(cluster.sandbox), new_run(cluster.target, options_for(cluster.sandbox)) as run:
        for name in order.before("cloud"):
            run.perform(name)
        assert not run.errors
