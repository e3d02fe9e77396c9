"""Passes what the shared order of deletion asks for on to each resource's kind."""

from contextlib import suppress

from kube_teardown.clouds.aws import kinds
from kube_teardown.clouds.aws.kind import Calls, aws_command
from kube_teardown.clouds.aws.resources import Inventory
from kube_teardown.clouds.aws.spot import SpotRequests, cancel_command
from kube_teardown.clouds.errors import GoneError
from kube_teardown.clouds.protection import Protections
from kube_teardown.errors import BlockedError


class AwsActions:
    def __init__(self, aws: Calls, region: str, found: Inventory, protections: Protections, spot: SpotRequests):
        self._aws, self._region, self._found, self._protections = aws, region, found, protections
        self._spot = spot

    def delete(self, id: str) -> None:
        resource = self._found[id]
        try:
            self._spot.cancel(resource)
            with suppress(GoneError):
                kinds.of(resource).delete(self._aws, resource)
        except BlockedError:
            self._protections.forget(id)
            raise

    def unprotect_command(self, id: str) -> str | None:
        resource = self._found[id]
        command = kinds.of(resource).unprotect_command(self._aws, resource)
        return aws_command(self._region, command) if command else None

    def delete_command(self, id: str) -> str:
        resource = self._found[id]
        first = [cancel_command(resource.spot_request)] if resource.spot_request else []
        commands = (*first, kinds.of(resource).delete_command(resource))
        return " && ".join(aws_command(self._region, command) for command in commands)

    def tag_command(self, id: str, key: str, value: str) -> str:
        resource, tag = self._found[id], f"Key={key},Value={value}"
        return aws_command(self._region, [*kinds.of(resource).tag_command(resource), "--tags", tag])

    def keep_disk_command(self, instance: str, disk: str) -> str:
        resource = self._found[instance]
        return aws_command(self._region, kinds.of(resource).keep_disk_command(resource, disk))
