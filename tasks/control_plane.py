"""The control plane goes last but for the credentials."""

from kube_teardown.clusters.notes import Notes
from kube_teardown.errors import BadInputError
from kube_teardown.tasks.step import Step


class ControlPlane(Step):
    name = "control-plane"

    def guard(self) -> Notes:
        if spec := self.cluster.spec.control_plane:
            raise BadInputError(f"a control plane of type {spec.type} is not supported")
        return {}
