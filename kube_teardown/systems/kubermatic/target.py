"""The target `kubermatic/NAME`."""

from collections.abc import Iterator

from kube_teardown.errors import BadInputError, NoSuchTargetError
from kube_teardown.kube.api import Api
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.systems.kubermatic.record import KINDS, KubermaticRecord
from kube_teardown.targets import due
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType, connect


class Targets(TargetType):
    record_kinds = dict.fromkeys(KINDS, due.OPTED_IN)

    def open(self, target: Target, options: Options, ctx: RunContext) -> RecordedCluster:
        api = connect(options, ctx)
        for kind in KINDS:
            if obj := api.get(kind, target.name):
                return RecordedCluster(KubermaticRecord(target, api, obj), options)
        absent = f"{target} does not exist: {api.transport.host}"
        if not any(map(api.version, KINDS)):
            raise BadInputError(f"{absent} does not serve Kubermatic's API; check --context")
        raise NoSuchTargetError(f"{absent} has no such Cluster")

    def records(self, api: Api, labels: str = "") -> Iterator[KubermaticRecord]:
        # During a migration a cluster is in both APIs. The newer one counts.
        found = {obj.name: obj for kind in reversed(KINDS) for obj in api.list(kind, labels=labels)}
        for name, obj in found.items():
            yield KubermaticRecord(Target("kubermatic", name), api, obj)
