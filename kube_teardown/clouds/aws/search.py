"""Finds what dead clusters have left in one region. It only reads."""

from dataclasses import dataclass

from kube_teardown.clouds.aws.kind import Calls
from kube_teardown.clouds.aws.resources import Inventory
from kube_teardown.clouds.scan import DeadClusterReport


@dataclass(frozen=True)
class Found:
    account: str
    reports: list[DeadClusterReport]
    resources: Inventory
    """Those that the reports list. A row's `name` is its id here."""
    not_checked: list[str]
    """What holds for the whole region."""


def search(client: Calls, region: str, min_age_seconds: float = 0) -> Found:
    """Raises a TeardownError if anything cannot be read, since what was not seen may be alive."""
    raise NotImplementedError
