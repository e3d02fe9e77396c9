"""Spot requests. A persistent one starts another instance when its own ends, so it is cancelled first."""

from contextlib import suppress

from kube_teardown.clouds.aws.kind import Calls, Command, aws_command
from kube_teardown.clouds.aws.resources import AwsResource
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.errors import TransientError

ACTION = "ec2:CancelSpotInstanceRequests"


def cancel_command(request: str) -> Command:
    return ["ec2", "cancel-spot-instance-requests", "--spot-instance-request-ids", request]


class SpotRequests:
    """Cancels one-time requests too. That is harmless, and telling them apart would take another permission."""

    def __init__(self, aws: Calls, region: str):
        self._aws, self._region = aws, region
        self.denied: dict[str, str] = {}
        """For each request that we may not cancel, a line for `not_checked`."""

    def cancel(self, instance: AwsResource) -> None:
        """The first denial raises, so that the record notes it before the instance, which names the request, ends."""
        if not (request := instance.spot_request) or request in self.denied:
            return
        try:
            with suppress(GoneError):
                self._aws.call("ec2", "cancel_spot_instance_requests", SpotInstanceRequestIds=[request])
        except DeniedError as error:
            self.denied[request] = (
                f"the Spot request {request} of {instance}: not allowed to {ACTION}. If it is persistent, it starts "
                f"another instance. End that after: {aws_command(self._region, cancel_command(request))}"
            )
            raise TransientError(error.reason) from None
