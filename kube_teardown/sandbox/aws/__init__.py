"""A stand-in for AWS on loopback: moto, behind a layer that refuses and pages as AWS does."""

from kube_teardown.sandbox.aws.cluster import ClusterCloud
from kube_teardown.sandbox.aws.scenery import Planted
from kube_teardown.sandbox.aws.server import AwsSandbox

__all__ = ["AwsSandbox", "ClusterCloud", "Planted"]
