"""What a resource costs a month: by AWS's price list where it may be read, else by a small table.

Only the charge for having a thing counts, and not that for using it, such as IOPS or traffic.
"""

import json
import re
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent import futures
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from itertools import islice

from kube_teardown.call_threads import in_background
from kube_teardown.clouds.aws.kind import Calls, Json
from kube_teardown.clouds.aws.resources import AwsResource, Inventory
from kube_teardown.errors import TeardownError
from kube_teardown.findings import Cost, Finding

Rates = Mapping[str, float]
"""Dollars for an hour or for a GiB-month, by a resource's variant."""

HOURS = 730
TABLE = "a built-in table, us-east-1, August 2026"
OTHER_PARTITIONS = ("cn-", "us-gov-", "us-iso", "eu-iso", "eusc-")
"""Their credentials are not valid where the price list is."""


@dataclass(frozen=True)
class Tariff:
    service: str
    filters: Mapping[str, str]
    usage: str
    """A pattern for the usage type, less its region. Others in the answer, such as a trust store's, end alike."""
    table: Rates
    by: str = ""
    """The field of a product that gives its variant."""
    per_gib: bool = False


TARIFFS = {
    "Volume": Tariff(
        "AmazonEC2",
        {"productFamily": "Storage"},
        r"EBS:VolumeUsage(\.\w+)?",
        {"gp3": 0.08, "gp2": 0.1, "io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015, "standard": 0.05},
        by="volumeApiName",
        per_gib=True,
    ),
    "Snapshot": Tariff(
        "AmazonEC2", {"productFamily": "Storage Snapshot"}, "EBS:SnapshotUsage", {"": 0.05}, per_gib=True
    ),
    "LoadBalancer": Tariff(
        "AWSELB", {}, "LoadBalancerUsage", {"classic": 0.025, "application": 0.0225, "network": 0.0225}, "productFamily"
    ),
    "Address": Tariff("AmazonVPC", {"group": "VPCPublicIPv4Address"}, "PublicIPv4:IdleAddress", {"": 0.005}),
}
"""By the name of a kind."""
_FAMILIES = {"Load Balancer": "classic"} | {
    f"Load Balancer-{name}": name.lower() for name in ("Application", "Network", "Gateway")
}

_asked: dict[tuple[date, str, str, str], tuple[float, futures.Future[Rates]]] = {}
"""Each question to the price list, with when it was asked. The plans and runs of one process share the answers."""
_lock = threading.Lock()


@dataclass(frozen=True)
class Prices:
    aws: Calls
    account: str
    region: str
    patience: float = 2
    """How many seconds the price list has to answer."""

    def of(self, resources: Collection[AwsResource]) -> dict[str, Cost]:
        """By id, where the cost is known. Never fails."""
        priced = [r for r in resources if r.kind in TARIFFS and (r.size_gib or not TARIFFS[r.kind].per_gib)]
        listed, costs = self._listed({resource.kind for resource in priced}), {}
        for resource in priced:
            tariff = TARIFFS[resource.kind]
            variant, amount = resource.variant if tariff.by else "", resource.size_gib if tariff.per_gib else HOURS
            if rate := listed.get(resource.kind, {}).get(variant):
                costs[resource.id] = Cost(round(rate * (amount or 0), 2), f"AWS Price List, {self.region}")
            elif rate := tariff.table.get(variant):
                costs[resource.id] = Cost(round(rate * (amount or 0), 2), TABLE)
        return costs

    def offer(self, findings: Iterable[Finding], found: Inventory) -> None:
        """Lets each finding say its cost. Nothing is asked until one does, which is after the last step."""
        priced = [finding for finding in findings if finding.kind in TARIFFS]
        costs = cache(partial(self.of, [found[finding.name] for finding in priced]))
        for finding in priced:
            finding.cost = partial(lambda id: costs().get(id), finding.name)

    def _listed(self, kinds: Collection[str]) -> dict[str, Rates]:
        if not kinds or self.region.startswith(OTHER_PARTITIONS):
            return {}
        with _lock:
            keys = {kind: (date.today(), self.account, self.region, kind) for kind in kinds}
            for kind, key in keys.items():
                if key not in _asked:
                    _asked[key] = time.monotonic(), in_background(partial(self._read, TARIFFS[kind]), "prices")
        answers = {kind: _asked[key][1] for kind, key in keys.items()}
        asked_at = max(_asked[key][0] for key in keys.values())
        futures.wait(answers.values(), max(0, asked_at + self.patience - time.monotonic()))
        return {kind: answer.result() for kind, answer in answers.items() if answer.done()}

    def _read(self, tariff: Tariff) -> Rates:
        """One page is enough: the filters leave a few dozen products."""
        wanted = {"regionCode": self.region, **tariff.filters}
        filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in wanted.items()]
        try:
            page = self.aws.call("pricing", "get_products", ServiceCode=tariff.service, Filters=filters, MaxResults=100)
            return dict(rate for offer in page["PriceList"] for rate in _rate(tariff, json.loads(offer)))
        except (
            TeardownError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
        ):  # No model says what an offer holds.
            return {}


def _rate(tariff: Tariff, offer: Json) -> Iterable[tuple[str, float]]:
    """The offer's variant and price, if it is the tariff's."""
    product = offer["product"] | offer["product"]["attributes"]
    if not re.fullmatch(rf"(EU-|[A-Z]+[0-9]+-)?{tariff.usage}", product.get("usagetype", "")):
        return ()
    variant = product.get(tariff.by, "")
    terms = offer["terms"].get("OnDemand", {}).values()
    prices = (float(each["pricePerUnit"]["USD"]) for term in terms for each in term["priceDimensions"].values())
    return ((_FAMILIES.get(variant, variant), price) for price in islice(filter(None, prices), 1))
