"""What goes with an EKS cluster outside its own API, and whether its name is another cluster's too."""

from collections.abc import Collection, Iterator

from kube_teardown.clouds.aws import kinds, tags
from kube_teardown.clouds.aws.kind import Filters, Json, filters_for
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.order import UNTAG
from kube_teardown.errors import RefusedError
from kube_teardown.findings import Finding
from kube_teardown.systems.eks.api import Eks, settings_of
from kube_teardown.systems.eks.guards import sign_in


def security_groups(described: Json) -> list[str]:
    group = described.get("resourcesVpcConfig", {}).get("clusterSecurityGroupId")
    return [group] if group else []


def takes_load_balancers(described: Json) -> bool:
    """Auto Mode deletes those that it made with the cluster."""
    return bool(described.get("kubernetesNetworkConfig", {}).get("elasticLoadBalancing", {}).get("enabled"))


def vetoes(eks: Eks, described: Json) -> Iterator[Finding]:
    """What has a keep tag, which EKS does not obey."""
    by_id = filters_for("group-id", security_groups(described))
    doomed = [each for filters in by_id for each in _find(eks, "SecurityGroup", filters)]
    if takes_load_balancers(described):
        vpc = settings_of(described, eks.settings).vpc_id
        balancers = (each for each in _find(eks, "LoadBalancer", []) if each.vpc == vpc)
        doomed += (each for each in balancers if tags.is_auto_modes(each.tags, eks.name))
    for each in doomed:
        if key := sign_in(each.tags):
            veto = f"it has the tag {key}, but EKS deletes it with the cluster"
            yield Finding(each.kind, each.id, "wait", veto=veto, remedy=UNTAG)


def ending_instances(eks: Eks, described: Json) -> Iterator[str]:
    """Those of its node groups, and Auto Mode's."""
    for each in _instances(eks, described, tags.OF_EKS_NODES):
        if _is_marked(eks, each) and (each.managed or "eks:nodegroup-name" in each.tags):
            yield each.id


def refuse_if_name_is_shared(eks: Eks, described: Json, nodes: Collection[str]) -> None:
    """A cluster that EKS replaces may run on in the same VPC under the same name, and its tags are the same.

    An instance is this cluster's if it is one of its `nodes`, has EKS's mark, or shares an Auto Scaling group with one.
    """
    alive = [each for each in _instances(eks, described, [tags.CLUSTER + eks.name]) if not (each.going or each.gone)]
    strangers = [each for each in alive if each.id not in nodes and not _is_marked(eks, each)]
    groups = {each.tags.get(tags.AUTO_SCALING) for each in alive if each not in strangers} - {None}
    for each in strangers:
        if each.tags.get(tags.AUTO_SCALING) not in groups:
            raise RefusedError(
                f"{each} is tagged for a cluster {eks.name}, and is no Node of {eks}. Another cluster of that name "
                f"may live in {each.vpc}, and its resources could not be told apart. If none does, vouch for that with "
                f"--aws-vpc {each.vpc}, or vpcId"
            )


def _is_marked(eks: Eks, instance: AwsResource) -> bool:
    return eks.name in map(instance.tags.get, tags.OF_EKS_NODES)


def _instances(eks: Eks, described: Json, keys: Collection[str]) -> Iterator[AwsResource]:
    vpc = settings_of(described, eks.settings).vpc_id or ""
    return _find(eks, "Instance", [{"Name": "vpc-id", "Values": [vpc]}, {"Name": "tag-key", "Values": list(keys)}])


def _find(eks: Eks, kind: str, filters: Filters) -> Iterator[AwsResource]:
    yield from kinds.by_name()[kind].find(eks.client, filters)
