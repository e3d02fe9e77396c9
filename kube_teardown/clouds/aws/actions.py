"""Passes what the shared order of deletion asks for on to each resource's kind."""

from contextlib import suppress

from kube_teardown.clouds.aws import kinds, users
from kube_teardown.clouds.aws.keep_tags import KeepTags
from kube_teardown.clouds.aws.kind import CREATE_TAGS, Calls, aws_command
from kube_teardown.clouds.aws.resources import Inventory
from kube_teardown.clouds.aws.spot import SpotRequests, cancel_command
from kube_teardown.clouds.errors import GoneError, InUseError
from kube_teardown.clouds.protection import Protections
from kube_teardown.errors import BlockedError


class AwsActions:
    def __init__(
        self, aws: Calls, region: str, found: Inventory, protections: Protections, spot: SpotRequests, tags: KeepTags
    ):
        self._aws, self._region, self._found, self._protections = aws, region, found, protections
        self._spot, self._tags = spot, tags

    def delete(self, id: str) -> None:
        resource = self._found[id]
        try:
            self._spot.cancel(resource)
            with suppress(GoneError):
                kinds.of(resource).delete(self._aws, resource)
        except InUseError as refusal:
            raise users.explained(refusal, kinds.of(resource).users(self._aws, resource)) from None
        except BlockedError:
            self._protections.forget(id)
            raise

    def can_tag(self, id: str, value: str) -> bool:
        return not self._tags.was_tried(id, value)

    def tag(self, id: str, value: str) -> None:
        self._tags.write(self._found[id], value)

    def unprotect_command(self, id: str) -> str | None:
        resource = self._found[id]
        command = kinds.of(resource).unprotect_command(self._aws, resource)
        return aws_command(self._region, command) if command else None

    def delete_command(self, id: str) -> str:
        resource = self._found[id]
        first = [cancel_command(resource.spot_request)] if resource.spot_request else []
        commands = (*first, kinds.of(resource).delete_command(resource))
        return " && ".join(aws_command(self._region, command) for command in commands)

    def tag_command(self, id: str, key: str, value: str, *more_ids: str) -> str:
        """EC2 tags many resources in one call, and the load balancers' APIs one."""
        commands = [kinds.of(self._found[each]).tag_command(self._found[each]) for each in (id, *more_ids)]
        if all(command[:-1] == CREATE_TAGS for command in commands):
            commands = [[*CREATE_TAGS, id, *more_ids]]
        tag = f"Key={key},Value={value}"
        return " && ".join(aws_command(self._region, [*command, "--tags", tag]) for command in commands)

    def keep_disk_command(self, instance: str, disk: str) -> str:
        resource = self._found[instance]
        return aws_command(self._region, kinds.of(resource).keep_disk_command(resource, disk))
