"""AWS as `scan` sees it: its regions, and the search of one with prices."""

import os
from contextlib import suppress

from botocore.exceptions import BotoCoreError
from botocore.session import Session

from kube_teardown.clouds.aws.credentials import client_for
from kube_teardown.clouds.aws.prices import Prices
from kube_teardown.clouds.aws.search import search
from kube_teardown.clouds.aws.settings import settings_for
from kube_teardown.clouds.scan import RegionReport
from kube_teardown.options import Options
from kube_teardown.report import total
from kube_teardown.run_context import RunContext

PRICE_SECONDS = 5


class AwsScanner:
    def __init__(self, regions: list[str], ctx: RunContext):
        first, *_ = [settings_for(region, "any", Options()) for region in regions or [_usual_region()]]
        self._regions, self._client = regions, client_for(first, None, ctx)

    def regions(self) -> list[str]:
        return self._regions or sorted(r["RegionName"] for r in self._client.call("ec2", "describe_regions")["Regions"])

    def scan(self, region: str, min_age_seconds: float) -> RegionReport:
        found = search(self._client.in_region(region), region, min_age_seconds)
        costs = Prices(self._client, found.account, region, PRICE_SECONDS).of(found.resources.values())
        for cluster in found.reports:
            priced = [(row, costs[row.name]) for row in cluster.resources if row.name in costs]
            for row, cost in priced:
                row.monthly_cost_usd = cost.monthly_usd
            cluster.monthly_cost_usd = total(cost.monthly_usd for _, cost in priced)
            cluster.prices = "; ".join(sorted({cost.prices for _, cost in priced}))
            cluster.not_checked = list(dict.fromkeys([*cluster.not_checked, *found.not_checked]))
        return RegionReport(region=region, clusters=found.reports, not_checked=found.not_checked, living=found.living)


def _usual_region() -> str:
    """Where to ask for the others. The user's own is in the right partition, and allowed by their policies."""
    with suppress(BotoCoreError):  # The look-up of credentials names a broken profile.
        return os.environ.get("AWS_REGION") or Session().get_config_variable("region") or "us-east-1"
    return "us-east-1"
