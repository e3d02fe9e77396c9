"""The ways in which a command ends badly. Each has its exit code, and a message meant for the user."""

from typing import Self


class TeardownError(Exception):
    exit_code = 1
    cause = "error"
    """The report's `cause`: a fixed word that scripts can branch on."""

    def because(self, cause: str) -> Self:
        """Gives it a more exact cause than its class has."""
        self.cause = cause
        return self


class TransientError(TeardownError):
    """Trying again later may work."""

    cause = "unavailable"


class StoppedError(TeardownError):
    """The run was cancelled, or lost its right to write."""

    cause = "cancelled"


class BadInputError(TeardownError):
    exit_code = 2
    cause = "bad-input"


class NoSuchTargetError(BadInputError):
    """What `--ignore-not-found` forgives. Not for an API that is not served: that is most likely the wrong cluster."""

    cause = "not-found"


class BlockedError(TeardownError):
    """Something stands in the way. The arguments are those of the report's blocker."""

    exit_code = 3
    cause = "blocked"

    def __init__(self, reason: str, remedy: str = "", kind: str = "", name: str = "", namespace: str = ""):
        super().__init__(reason)
        self.reason, self.remedy = reason, remedy
        self.kind, self.name, self.namespace = kind, name, namespace


class LostError(BlockedError):
    """No way leads to the cluster: what `--workload-gone` is for."""

    cause = "unreachable"


class NoAnswerError(BlockedError):
    """The run's deadline passed while it waited for another program, which `party` names."""

    cause = "timeout"
    REMEDY = "Check that it answers, and run again. If it is only slow, give a longer --timeout."

    def __init__(self, party: str):
        super().__init__(f"the time-out ended the wait for {party}", self.REMEDY)
        self.party = party


class ReportedError(BlockedError):
    """A step is blocked, and has put its blockers into the report already."""


class RefusedError(TeardownError):
    """A guard or a gate said no. Never retried."""

    exit_code = 4
    cause = "refused"


class StalePlanError(RefusedError):
    """The cluster is not as it was when the saved plan was made."""

    cause = "stale-plan"
