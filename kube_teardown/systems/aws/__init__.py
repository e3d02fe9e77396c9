"""The target `aws/REGION/NAME`: what a cluster that is gone left in AWS."""

from kube_teardown.clouds.aws.settings import settings_for
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.spec import CloudSpec, ClusterSpec
from kube_teardown.targets.dead import DeadCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType


class Targets(TargetType):
    def open(self, target: Target, options: Options, ctx: RunContext) -> DeadCluster:
        cloud = CloudSpec(aws=settings_for(target.region, target.name, options))
        return DeadCluster(target, options, ctx, ClusterSpec(cloud=cloud))
