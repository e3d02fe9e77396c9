"""The stand-in for AWS as tests use it: the server, and a part of it for each cluster."""

from kube_teardown.sandbox.clouds.aws.cluster import ClusterCloud
from kube_teardown.sandbox.clouds.aws.server import AwsServer
from kube_teardown.sandbox.clouds.cloud import Account


class AwsSandbox(AwsServer):
    def cloud(self, cluster_name: str, beside: Account | None = None) -> ClusterCloud:
        """Makes a new VPC and a new access key. The same name twice gives two clusters with that name."""
        return ClusterCloud(self, cluster_name, beside.network if isinstance(beside, ClusterCloud) else None)
