"""The failures that every cloud has. A cloud translates its own errors into these."""

from kube_teardown.errors import BlockedError, TransientError


class GoneError(TransientError):
    """What the call named does not exist."""


class InUseError(TransientError):
    """The cloud will not delete it while something uses it."""


class UsedByError(BlockedError, TransientError):
    """The same, with a remedy. It is still tried again soon, since most users are about to let go."""


class StillWorkingError(TransientError):
    """The cloud has accepted the write, and has not finished it."""


class ThrottledError(TransientError):
    """The cloud asks for fewer calls."""


class OutageError(TransientError):
    """The cloud did not answer, or answered that it is failing."""


class DeniedError(BlockedError):
    """The credentials lack the permission."""
