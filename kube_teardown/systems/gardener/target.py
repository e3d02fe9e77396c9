"""The target `gardener/NAMESPACE/NAME`."""

from collections.abc import Iterator

from kube_teardown.errors import BadInputError, NoSuchTargetError
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import ForbiddenError
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.systems.gardener.record import ShootRecord
from kube_teardown.systems.gardener.shoots import SHOOTS, Shoot
from kube_teardown.targets import notes, signs
from kube_teardown.targets.recorded_cluster import RecordedCluster
from kube_teardown.targets.target import Target
from kube_teardown.targets.target_type import TargetType, connect


class Targets(TargetType):
    """It has no `record_kinds` for `serve` to watch: Gardener does not wait for us once a Shoot is deleted."""

    draft_kinds = (SHOOTS,)

    def open(self, target: Target, options: Options, ctx: RunContext) -> RecordedCluster:
        api = connect(options, ctx)
        if shoot := api.get(SHOOTS, target.name, target.namespace):
            return RecordedCluster(ShootRecord(api, shoot, options.named_cloud), options)
        absent = f"{target} does not exist: {api.transport.host}"
        if not api.version(SHOOTS):
            raise BadInputError(f"{absent} does not serve Gardener's API; check --context")
        raise NoSuchTargetError(f"{absent} has no such Shoot")

    def records(self, api: Api, labels: str = "") -> list[ShootRecord]:
        """Only the Shoots that have opted in or are being torn down, so that a `--selector` meets no others."""
        try:
            return [ShootRecord(api, shoot) for shoot in api.snapshot(SHOOTS, labels=labels, where=_is_a_record)[0]]
        except ForbiddenError:  # Neither a project's member nor an older release's role may list all Shoots.
            return []

    def drafts(self, api: Api) -> Iterator[ShootRecord]:
        return (ShootRecord(api, shoot) for shoot in api.list(SHOOTS))


def _is_a_record(shoot: Shoot) -> bool:
    return shoot.labels.get(signs.AUTO) == "true" or shoot.uid in notes.SHOOT_UID.read(shoot.annotations)
