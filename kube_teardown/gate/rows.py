"""A step's resources in the report. Its findings fill them in, and a last look says which are really there."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kube_teardown.findings import Cost, Finding
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import redacting
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.view import field_is
from kube_teardown.report import Action, Report, Resource, StepReport, total

MOST_NAMED = 5


@dataclass(slots=True)
class _Row:
    resource: Resource
    api: Api | None
    kind: Kind[Any] | None
    meant: tuple[Action, str]
    """The action and the reason, as the step last found them."""
    cost: Callable[[], Cost | None] | None = None
    is_gone: bool = False


class Rows:
    def __init__(self, report: StepReport):
        self._report = report
        self._rows: dict[str, _Row] = {}
        self._awaited: set[str] = set()
        self.has_looked = False
        self.named: set[str] = set()
        """The identities of the kept things that the log has told of."""
        self.carried: set[str] = set()
        """What earlier runs noted as left over, which has no row here and may still be there."""
        self.standing: Sequence[Object] = ()
        """Objects that the last look saw, whether or not it found them to be the step's. They have not gone."""

    def add(self, found: Iterable[Finding]) -> None:
        """Takes all that one look found. What earlier looks found stays listed."""
        found, self.has_looked = [finding for finding in found if finding.listed], True
        for finding in found:
            row = self._rows.get(finding.identity)
            if not finding.is_row:
                if self._rows.pop(finding.identity, None):
                    self._report.resources = [each.resource for each in self._rows.values()]
            elif not row:
                kind, meant = finding.obj.type if finding.obj else None, (finding.action, finding.reason)
                row = self._rows[finding.identity] = _Row(finding.resource(), finding.api, kind, meant, finding.cost)
                self._report.resources.append(row.resource)
            elif row.meant[0] != "delete" or finding.action != "wait":
                row.resource.action, row.resource.reason = row.meant = finding.action, finding.reason
                row.resource.left_over, row.cost = finding.left_over, finding.cost
                row.resource.external_id = finding.external_id or row.resource.external_id
        self._awaited = {finding.identity for finding in found if finding.outstanding}
        self._report.remaining = len(self._awaited)
        there = {finding.identity for finding in found} | {obj.uid for obj in self.standing}
        for identity, row in self._rows.items():
            row.is_gone = identity not in there

    @property
    def gone(self) -> list[Resource]:
        """What it saw go. It may be read while the step is at work."""
        return [row.resource for row in list(self._rows.values()) if row.is_gone and row.resource.action != "keep"]

    @property
    def going(self) -> list[Resource]:
        """What is to go, and was there at the last look."""
        rows = list(self._rows.values())
        return [row.resource for row in rows if not row.is_gone and row.resource.action != "keep"]

    def drop_kept(self, but: Collection[str]) -> None:
        """Forgets the kept rows, but for these identities."""
        self._rows = {key: row for key, row in self._rows.items() if row.meant[0] != "keep" or key in but}
        self._report.resources = [row.resource for row in self._rows.values()]

    def names(self) -> dict[str, str]:
        """Each row's name, by its identity."""
        return {identity: row.resource.name for identity, row in self._rows.items()}

    def existing(self, but: Api | None = None) -> dict[str, bool]:
        """Asks the API servers, but for one that may be gone. By identity."""
        groups: dict[tuple[Api, Kind[Any]], list[Resource]] = defaultdict(list)
        for row in self._rows.values():
            if row.api and row.kind and row.api is not but:
                groups[row.api, row.kind].append(row.resource)
        answers: dict[str, bool] = {}
        for (api, kind), resources in groups.items():
            there = _present(api, kind.metadata_only, resources)
            answers |= {resource.uid: resource.uid in there for resource in resources}
        return answers

    def correct(self, existing: dict[str, bool]) -> None:
        lost = []
        for identity, is_there in existing.items():
            row = self._rows[identity]
            row.is_gone = not is_there
            resource, (action, reason) = row.resource, row.meant
            if action == "keep" and not is_there:
                lost += [str(resource)] if resource.action == "keep" else []
                resource.action, resource.reason = "wait", f"it was kept ({reason}), but is gone"
                resource.left_over = False
            elif action != "keep" and is_there and identity not in self._awaited:
                resource.action, resource.reason = "keep", "it is still there, and no longer waited for"
            else:
                resource.action, resource.reason = row.meant
        if lost:
            self._report.notes.append(f"not deleted by this step, but gone at the last look: {listed(lost)}")


def price(steps: Iterable[Rows], report: Report) -> None:
    """Gives what is kept its cost. Where several steps list one thing, the last speaks for it."""
    costs = []
    for row in {key: row for rows in steps for key, row in list(rows._rows.items())}.values():
        cost = row.cost() if row.cost and row.resource.action == "keep" else None
        row.resource.monthly_cost_usd = cost.monthly_usd if cost else None
        costs += [cost] if cost else []
    report.monthly_cost_usd = total(cost.monthly_usd for cost in costs)
    report.prices = "; ".join(sorted({cost.prices for cost in costs}))


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(sorted(names)[:MOST_NAMED]) + more


def _present(api: Api, kind: Kind[Object], resources: list[Resource]) -> set[str]:
    """Asks as narrowly as it can, since a role may allow no more."""
    uids, (namespace, *others) = {each.uid for each in resources}, {each.namespace for each in resources}
    fields = field_is("metadata.name", resources[0].name) if len(resources) == 1 else ""
    with redacting(kind.resource):
        found, _ = api.snapshot(kind, "" if others else namespace, fields=fields, where=lambda obj: obj.uid in uids)
    return {obj.uid for obj in found}
