"""One EKS cluster in AWS's API. DeleteCluster takes only a name, so every look checks that it is still the same."""

from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from kube_teardown.clouds import aws
from kube_teardown.clouds.aws.kind import Json, aws_command
from kube_teardown.clouds.errors import GoneError
from kube_teardown.errors import BadInputError, RefusedError
from kube_teardown.spec import AwsSpec
from kube_teardown.targets import notes
from kube_teardown.targets.cluster import Cluster

if TYPE_CHECKING:
    from kube_teardown.clouds.aws.client import Client

GONE = "gone"
"""The mark of a cluster that was not there at the first look."""
NEEDS_CLOUD = "a control plane of type eks needs spec.cloud.aws, whose region and clusterName say which it is"


class Eks:
    def __init__(self, settings: AwsSpec, client: "Client", mark: str = ""):
        """`mark` is what an earlier run saw. Without it, the first look decides."""
        self.settings, self.client, self.mark = settings, client, mark
        self.name = settings.cluster_name

    def __str__(self) -> str:
        return f"the EKS cluster {self.name}"

    def describe(self) -> Json | None:
        """None if it is gone. Refuses if another has its name, or if it is not where the settings say."""
        described: Json | None = None
        with suppress(GoneError):
            described = self.client.call("eks", "describe_cluster", name=self.name)["cluster"]
        self.mark = self.mark or (_mark_of(described) if described else GONE)
        if not described:
            return None
        if _mark_of(described) != self.mark:
            raise RefusedError(
                f"{self} was created at {described['createdAt']:%F %T %z}, and is not the one that this teardown "
                "began on; it is left alone, and so is all that has its name"
            )
        ours, theirs = self.settings, settings_of(described, self.settings)
        for given, seen in ((ours.account_id, theirs.account_id), (ours.vpc_id, theirs.vpc_id)):
            if given not in (None, seen):
                raise RefusedError(f"{self} is in {seen or 'no VPC'}, not {given}; check the name and the credentials")
        return described

    def command(self, *arguments: str) -> str:
        """An `aws eks` command for the user to run."""
        return aws_command(self.settings.region, ["eks", *arguments])


_OPENED: WeakKeyDictionary[Cluster, Eks] = WeakKeyDictionary()


def eks_of(cluster: Cluster, opened: Eks | None = None) -> Eks:
    """The same one for a whole run, so that its credentials are looked up once. Makes no call to AWS."""
    if cluster not in _OPENED:
        _OPENED[cluster] = opened or _as_recorded(cluster)
    return _OPENED[cluster]


def _as_recorded(cluster: Cluster) -> Eks:
    if not (cluster.spec.cloud and cluster.spec.cloud.aws):
        raise BadInputError(f"{cluster.record}: {NEEDS_CLOUD}")
    settings, record = cluster.spec.cloud.aws, cluster.record
    client = aws.client_of(settings, record.cloud_credentials(), cluster.ctx)
    return Eks(settings, client, min(record.noted(notes.HOSTED_MARK), default=""))


def settings_of(described: Json, given: AwsSpec) -> AwsSpec:
    """The given settings, with the account and the VPC that EKS says."""
    vpc = described.get("resourcesVpcConfig", {}).get("vpcId") or given.vpc_id
    return given.model_copy(update={"account_id": described["arn"].split(":")[4], "vpc_id": vpc})


def _mark_of(described: Json) -> str:
    return notes.digest(f"{described['arn']} {described['createdAt'].timestamp()}")
