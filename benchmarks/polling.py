"""The `cloud` step in an AWS account that is full of other clusters' resources."""

from collections import Counter
from itertools import cycle, islice

from benchmarks import measure
from kube_teardown.sandbox.clouds.aws.leftovers import leftovers

LATENCY = 60
"""For how long a deleted load balancer's interface stays, and holds its security groups."""
READS = ("Describe", "Get", "List")


def add_others(network, count):
    """Of each 100: five load balancers with their interfaces and target groups, 15 groups, 50 disks, 20 snapshots."""
    for number in range(count // 100):
        theirs = {f"kubernetes.io/cluster/other-{number}": "owned"}
        groups = [network.group(theirs) for _ in range(15)]
        for group in groups[:5]:
            network.load_balancer(theirs, [group], network.target_group(theirs))
        disks = [network.disk(theirs) for _ in range(50)]
        for disk in disks[:20]:
            network.snapshot(theirs, disk)


def add_ours(cloud, count):
    """Returns their ids."""
    ids = [id for _ in range(count // 8) for id in leftovers(cloud.network, cloud.cluster_name, cloud.owned).values()]
    controller = {"elbv2.k8s.aws/cluster": cloud.cluster_name, "service.k8s.aws/stack": "lost/more"}
    makers = islice(cycle((cloud.network.target_group, cloud.network.load_balancer)), count - len(ids))
    return {*ids, *(make(controller) for make in makers)}


def calls_of_a_teardown(sandbox, prefect, ours, others):
    """The operations that it called, in order."""
    cluster, aws = sandbox.cluster("bench", aws=True, latency=0), sandbox.aws
    cluster.add_machines(1)
    add_others(aws.cloud("others").network, others)
    ids = add_ours(cluster.cloud, ours)
    aws.linger(LATENCY)
    env = sandbox.env() | {"PREFECT_API_URL": prefect.api_url}
    measure.checked(measure.command([measure.TEARDOWN, "delete", cluster.target, "--yes"], env), cluster)
    assert ids.isdisjoint(aws.ids())
    return [call.operation for call in aws.calls if call.access_key_id == cluster.cloud.access_key_id]


def figures(calls):
    """Only an inventory asks for the identity, first, and for snapshots. Only a poll asks for groups without those."""
    first_write = next(number for number, call in enumerate(calls) if not call.startswith(READS))
    start = max(number for number, call in enumerate(calls[:first_write]) if call == "GetCallerIdentity")
    inventory = [call for call in calls[start:first_write] if not call.endswith("Attributes")]
    reads = Counter(call for call in calls[start:] if call.startswith(READS))
    inventories = reads["DescribeSnapshots"] // inventory.count("DescribeSnapshots")
    return {
        "reads of one inventory": len(inventory),
        "inventories before the step": calls[:start].count("GetCallerIdentity"),
        "inventories in the step and the last look": inventories,
        "polls": reads["DescribeSecurityGroups"] - inventories * inventory.count("DescribeSecurityGroups"),
        "reads in the step and the last look": reads.total(),
    }
