"""Works out a cluster's region, account, name and VPC: from its Nodes' instances, or else from EKS's endpoint."""

import re
from itertools import chain

from kube_teardown.clouds.aws import proof, tags
from kube_teardown.clouds.aws.credentials import client_for
from kube_teardown.clouds.aws.eks_identity import is_same_server, may_be_a_name
from kube_teardown.clouds.aws.hints import IN_SERVER, REGION, hinted
from kube_teardown.clouds.aws.kind import Calls, Json, filters_for
from kube_teardown.clouds.aws.kinds.instance import KIND as INSTANCES
from kube_teardown.clouds.aws.resources import AwsResource, ids_in
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.clouds.sighting import Sighting, UnplacedError
from kube_teardown.kube.core import Node
from kube_teardown.run_context import RunContext
from kube_teardown.spec import AwsSpec

_IN_PROVIDER_ID = re.compile(rf"[^/]*/+{REGION}[^/]*/.*")
"""A zone's name begins with its region's, also in a Local Zone."""
_REGION_LABEL, _NAME_LABEL = "topology.kubernetes.io/region", "alpha.eksctl.io/cluster-name"


def identify(seen: Sighting, ctx: RunContext) -> AwsSpec | None:
    if not (region := region_in(seen)):
        return None
    asking = AwsSpec(region=region, cluster_name="unknown", role_arn=seen.expected.get("roleArn"))
    aws = client_for(asking, None, ctx)
    account = aws.call("sts", "get_caller_identity")["Account"]
    if seen.expected.get("accountId", account) != account:
        raise UnplacedError(f"the AWS credentials are for the account {account}, not {seen.expected['accountId']}")
    where = f"{region} of the AWS account {account}"
    instances = _instances(aws, seen, region, where)
    names, vpcs = proof.owners(instances), {each.vpc for each in instances if each.vpc}
    _refuse_if_borrowed(aws, seen, instances)
    if not (names and vpcs):
        if not (described := _eks_cluster(aws, seen)):
            lack = "no tag on its instances names a cluster" if instances else "none of its Nodes is an instance there"
            raise UnplacedError(f"no EKS cluster in {where} has its endpoint and certificate authority, and {lack}")
        names, vpcs = {described["name"]}, {described["resourcesVpcConfig"]["vpcId"]}
    name, vpc = seen.only("clusterName", "name", names), seen.only("vpcId", "VPC", vpcs)
    return AwsSpec(region=region, cluster_name=name, account_id=account, vpc_id=vpc, role_arn=asking.role_arn)


def region_in(seen: Sighting) -> str | None:
    if regions := set(filter(None, map(_region_of, seen.nodes))):
        return seen.only("region", "region", regions)
    hints = [seen.expected.get("region", ""), *hinted(seen.hints, "region")]
    return next((hint for hint in hints if re.fullmatch(REGION, hint)), None)


def _region_of(node: Node) -> str | None:
    if in_id := _IN_PROVIDER_ID.fullmatch(node.spec.provider_id):
        return in_id["region"]
    label = node.labels.get(_REGION_LABEL, "")
    return label if node.spec.provider_id and re.fullmatch(REGION, label) else None


def _instances(aws: Calls, seen: Sighting, region: str, where: str) -> list[AwsResource]:
    """Returns the Nodes' instances that have not ended. A Node that is not Ready may have outlived its instance."""
    nodes = [node for node in seen.nodes if _region_of(node) in (None, region)]
    ids = ids_in((node.spec.provider_id for node in nodes), "i")
    listed = {each.id: each for filters in filters_for("instance-id", ids) for each in INSTANCES.find(aws, filters)}
    if missing := ids_in((node.spec.provider_id for node in nodes if node.status.ready), "i") - listed.keys():
        if listed:
            raise UnplacedError(f"its Nodes span accounts: {min(listed)} is in {where}, and {min(missing)} is not")
        raise UnplacedError(f"its Ready Nodes, such as {min(missing)}, are not in {where}; check the credentials")
    return [each for each in listed.values() if not each.gone]


def _refuse_if_borrowed(aws: Calls, seen: Sighting, instances: list[AwsResource]) -> None:
    """A virtual cluster may show its host's Nodes, and the host's load balancers would then be taken for its own."""
    marked = {each.tags[key] for each in instances for key in tags.OF_EKS_NODES if key in each.tags}
    vpcs = {each.vpc for each in instances}
    for name in sorted(marked | proof.owners(instances)):
        try:
            described = _described(aws, name)
        except DeniedError:
            if name in marked and not re.fullmatch(IN_SERVER, seen.server.url, re.IGNORECASE):
                raise  # The Nodes are EKS's, and the address is not.
            seen.unchecked.append(f"that its Nodes are not a host's, {name} in EKS: not allowed to eks:DescribeCluster")
            continue
        is_theirs = described and (name in marked or described["resourcesVpcConfig"].get("vpcId") in vpcs)
        if described and is_theirs and not is_same_server(described, seen.server):
            raise UnplacedError(
                f"its Nodes belong to the EKS cluster {name}, whose endpoint or certificate authority is not the "
                "kubeconfig's: this is a virtual cluster inside that one, or is reached through a proxy"
            )


def _eks_cluster(aws: Calls, seen: Sighting) -> Json | None:
    """Tries the hinted names first, since a role for one cluster may not list them all."""
    labelled = sorted({node.labels.get(_NAME_LABEL, "") for node in seen.nodes})
    hints = [seen.expected.get("clusterName", ""), *hinted(seen.hints, "name"), *labelled]
    tried, denials = set(), []
    for name in chain(hints, map(str, aws.pages("eks", "list_clusters", "clusters"))):
        if name not in tried:
            tried.add(name)
            try:
                if (described := _described(aws, name)) and is_same_server(described, seen.server):
                    return described
            except DeniedError as denial:
                denials.append(denial)
    if denials:
        raise denials[0]
    return None


def _described(aws: Calls, name: str) -> Json | None:
    try:
        return aws.call("eks", "describe_cluster", name=name)["cluster"] if may_be_a_name(name) else None
    except GoneError:
        return None
