"""`scan` in all clouds: regions side by side, and what it reports. A cluster's fields are a contract."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from typing import Protocol

from pydantic import BaseModel, Field

from kube_teardown import durations
from kube_teardown.errors import BlockedError, TeardownError, TransientError
from kube_teardown.report import Resource, estimate, total, worst

REGIONS_AT_ONCE = 8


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

    @property
    def age(self) -> str:
        """That of its oldest resource."""
        if not self.oldest:
            return "unknown"
        seconds = (datetime.now(UTC) - self.oldest).total_seconds()
        return f"{seconds // 86400:.0f} days" if seconds >= 2 * 86400 else durations.show(seconds // 60 * 60 or seconds)


class RegionReport(BaseModel):
    region: str
    clusters: list[DeadClusterReport] = []
    not_checked: list[str] = []
    """What holds for the whole region. Each cluster has these lines too."""
    living: set[str] = Field(set(), exclude=True)
    """The names of the clusters that live there."""
    error: str = ""
    """Why it could not be read."""
    exit_code: int = 0


class ScanReport(BaseModel):
    regions: list[RegionReport]
    min_age: str

    @property
    def clusters(self) -> list[DeadClusterReport]:
        """The most costly first."""
        found = (cluster for region in self.regions for cluster in region.clusters)
        return sorted(found, key=lambda cluster: (-(cluster.monthly_cost_usd or 0), cluster.target))

    @property
    def exit_code(self) -> int:
        return worst(0, *(region.exit_code for region in self.regions))

    @property
    def errors(self) -> list[str]:
        grouped = _grouped((region.error, region.region) for region in self.regions if region.error)
        return [f"{', '.join(regions)} could not be read: {error}" for error, regions in grouped.items()]

    @property
    def shared_lines(self) -> set[str]:
        """Those of the clusters' `not_checked` that hold for a whole region or for every cluster."""
        each = [set(cluster.not_checked) for cluster in self.clusters] or [set()]
        return set.intersection(*each).union(*(region.not_checked for region in self.regions))

    @property
    def not_checked(self) -> Iterator[str]:
        grouped = _grouped((line, region.region) for region in self.regions for line in region.not_checked)
        yield from sorted(self.shared_lines - grouped.keys())
        for line, regions in grouped.items():
            yield line if len(regions) == len(self._read) else f"{', '.join(regions)}: {line}"
        if durations.parse_or_zero(self.min_age):
            yield f"what is younger than {self.min_age}"

    @property
    def summary(self) -> str:
        """The total. What two clusters have tagged counts once."""
        clusters = self.clusters
        costs = {(c.region, str(each)): each.monthly_cost_usd for c in clusters for each in c.resources}
        unread = f" of {len(self.regions)}" if len(self._read) < len(self.regions) else ""
        where = f"in {len(self._read)}{unread} region{'s' * (len(self.regions) != 1)}"
        if not clusters:
            return f"No dead cluster was found {where}."
        found = f"{count(len(clusters), 'probably dead cluster')} {where} left {count(len(costs), 'resource')}"
        if (cost := total(costs.values())) is None:
            return f"{found}, none with a known price."
        prices = {source for cluster in clusters for source in cluster.prices.split("; ") if source}
        return f"{found}: {estimate(cost, '; '.join(sorted(prices)))}."

    @property
    def _read(self) -> list[RegionReport]:
        return [region for region in self.regions if not region.error]


class Scanner(Protocol):
    """It only reads. Errors are TeardownErrors."""

    def regions(self) -> list[str]:
        """Those that were asked for, or else all that the account can use."""

    def scan(self, region: str, min_age_seconds: float) -> RegionReport:
        """Safe under threads."""


def scan(scanner: Scanner, min_age: str, say: Callable[[str], None]) -> ScanReport:
    """A region that cannot be read does not stop the others. `say` gets the progress."""

    def of_region(region: str) -> RegionReport:
        try:
            return scanner.scan(region, durations.parse_or_zero(min_age))
        except TeardownError as error:
            code = BlockedError.exit_code if isinstance(error, TransientError) else error.exit_code
            return RegionReport(region=region, error=str(error), exit_code=code)

    regions = scanner.regions()
    say(f"scanning {', '.join(regions)}")
    with ThreadPoolExecutor(REGIONS_AT_ONCE) as pool:
        results = [pool.submit(of_region, region) for region in regions]
        for number, result in enumerate(as_completed(results), 1):
            report = result.result()
            found = "could not be read" if report.error else count(len(report.clusters), "probably dead cluster")
            say(f"[{number}/{len(regions)}] {report.region}: {found}")
    _compare_regions(reports := [result.result() for result in results])
    return ScanReport(regions=reports, min_age=min_age)


def _compare_regions(reports: list[RegionReport]) -> None:
    """Copies of a living cluster's snapshots carry its tags into the region of its backups."""
    homes = {name: report.region for report in reports for name in report.living}
    for report in reports:
        for cluster in [each for each in report.clusters if each.cluster in homes]:
            lives = f"a cluster {cluster.cluster} lives in {homes[cluster.cluster]}"
            if all(each.kind == "Snapshot" for each in cluster.resources):
                report.clusters.remove(cluster)
                report.not_checked.append(f"snapshots that are probably backups, since {lives}")
            else:
                cluster.not_checked.append(f"that these are not its own: {lives}")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _grouped(pairs: Iterator[tuple[str, str]]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for line, region in pairs:
        grouped[line].append(region)
    return grouped
