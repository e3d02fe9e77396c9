"""What the tests of DNS records read from a cluster and from a report."""

from tests.support.waiting import eventually


def address_of(cluster, service):
    status = eventually(lambda: cluster.workload.get("Service", service)["status"]["loadBalancer"])
    return status["ingress"][0]["hostname"]


def rows_of(report):
    """The DNS records that a report lists, by name."""
    return {row.name: row for row in report.step("cloud").resources if row.kind == "DnsRecord"}
