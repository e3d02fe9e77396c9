"""The target `aws/REGION/NAME`: what a cluster that is gone left in AWS."""

from kube_teardown.clouds.aws.settings import settings_for
from kube_teardown.kube.kubeconfig import Hints
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.systems.aws.command import clean_up_command
from kube_teardown.targets.dead import DeadCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType


class Targets(TargetType):
    def open(self, target: Target, options: Options, ctx: RunContext) -> DeadCluster:
        cloud = CloudSpec(aws=settings_for(target.region, target.name, options))
        return DeadCluster(target, options, ctx, ClusterSpec(cloud=cloud))

    def after_loss(self, hints: Hints, options: Options) -> str:
        return f"If it is gone for good and ran in AWS, this deletes what it left: {clean_up_command(hints, options)}"
