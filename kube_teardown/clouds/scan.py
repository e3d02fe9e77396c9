"""What `scan` reports, in all clouds. Its fields are a contract."""

from datetime import datetime

from pydantic import BaseModel

from kube_teardown.report import Resource


class DeadClusterReport(BaseModel):
    """What one cluster that is probably dead has left."""

    cluster: str
    account: str
    region: str
    target: str
    command: str
    """The command that cleans it up."""
    evidence: str
    """Why it is taken for dead."""
    oldest: datetime | None = None
    """When its oldest resource was made. None if the cloud dates none of them."""
    monthly_cost_usd: float | None = None
    prices: str = ""
    """Where the prices come from."""
    not_checked: list[str] = []
    resources: list[Resource] = []
