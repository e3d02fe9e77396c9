"""How often we ask Prefect's server. Prefect Cloud's free plan allows 400 requests a minute, for all runs together."""

from dataclasses import dataclass

from prefect.client.base import ServerType, determine_server_type


@dataclass(frozen=True)
class Pace:
    """In seconds."""

    poll: float
    """Between the runner's looks for new runs."""
    report: float
    """Between a run's looks for a cancellation, and the updates of its progress bars."""
    logs: float
    """How long a run of `serve` gathers log lines before it sends them."""
    probe: float
    """Between the checks that a server which keeps us waiting is alive."""


OWN_SERVER = Pace(poll=1, report=2, logs=2, probe=1)
CLOUD = Pace(poll=10, report=20, logs=15, probe=5)


def current() -> Pace:
    return CLOUD if determine_server_type() is ServerType.CLOUD else OWN_SERVER
