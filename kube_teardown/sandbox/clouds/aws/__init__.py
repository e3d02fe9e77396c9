"""A stand-in for AWS on loopback: moto, behind a layer that refuses and pages as AWS does."""

from kube_teardown.sandbox.clouds.aws.cluster import ClusterCloud
from kube_teardown.sandbox.clouds.aws.sandbox import AwsSandbox
from kube_teardown.sandbox.clouds.cloud import Planted

__all__ = ["AwsSandbox", "ClusterCloud", "Planted"]
