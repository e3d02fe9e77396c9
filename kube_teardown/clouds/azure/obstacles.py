"""What stands against a deletion in Azure, and is someone else's to lift: locks, and others' private endpoints."""

from collections.abc import Collection, Iterable, Mapping

from kube_teardown.clouds.azure import commands, ids, kinds
from kube_teardown.clouds.azure.groups import Fate
from kube_teardown.clouds.azure.kinds import Resource
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.owning.security_rules import destinations, entry_id
from kube_teardown.clouds.azure.survey import Survey
from kube_teardown.findings import Finding

_LOCKS = f"/providers/{kinds.LOCK.type}/".lower()


def apply(findings: Iterable[Finding], ledger: Ledger) -> None:
    locks = ledger.survey.found.of(kinds.LOCK)
    for finding in findings:
        source = ledger.sources[finding.name]
        if finding.veto or source.is_going or not (finding.action == "delete" or source.id in ledger.scope.ending):
            continue
        is_an_update = source.kind in kinds.PARTS[kinds.BALANCER] or _leaves_others(source, ledger)
        if lock := next((each for each in locks if _forbids(each, source, is_an_update)), None):
            _block_for_lock(finding, source, lock)
        elif connections := source.values("privateEndpointConnections", "id"):
            _block_for_endpoints(finding, connections, ledger)


def to_groups(survey: Survey, doomed: Mapping[str, Fate], found: Collection[Finding]) -> list[Finding]:
    """One lock anywhere in a group stops its deletion. Leaves out the locks that the findings already name."""
    vetoes = []
    for name, fate in doomed.items():
        group = survey.found.groups[name]
        for lock in survey.found.of(kinds.LOCK) if fate.is_ours else ():
            if _forbids(lock, group, False) and not any(each.remedy == _remedy(lock) for each in found):
                cause = f"{fate.of(name)}, but {ids.shortened(_title(lock), survey.subscription)} forbids that"
                finding = Finding(group.kind.name, name, "wait", reason=cause, external_id=group.path)
                finding.veto, finding.problem, finding.remedy, finding.is_protected = cause, cause, _remedy(lock), True
                vetoes.append(finding)
                break
    return vetoes


def _block_for_endpoints(finding: Finding, connections: list[str], ledger: Ledger) -> None:
    if ledger.scope.controllers_at_work:
        finding.reason = f"its controller cuts off the private endpoints that are connected to it: {len(connections)}"
    else:
        finding.act, finding.problem = None, "a private endpoint, which is not the cluster's, is connected to it"
        finding.remedy = f"If it should be cut off:  {' && '.join(map(commands.disconnect, connections))}"


def _leaves_others(rule: Resource, ledger: Ledger) -> bool:
    """Whether it is a shared security rule that keeps some of its addresses."""
    entries = (entry_id(rule, address) for address in destinations(rule))
    return rule.id not in ledger.verdicts and not all(map(ledger.goes, entries))


def _forbids(lock: Resource, resource: Resource, is_an_update: bool) -> bool:
    """A lock is inherited, and one on a part also holds the whole."""
    scope = lock.id.rpartition(_LOCKS)[0]
    applies = ids.is_within(resource.id, scope) or ids.is_within(scope, resource.id)
    return applies and (_is_read_only(lock) or not is_an_update)


def _is_read_only(lock: Resource) -> bool:
    return lock.text("level") == "readonly"


def _title(lock: Resource) -> str:
    return f"the {lock.properties.get('level')} lock {lock.name} on {lock.id.rpartition(_LOCKS)[0]}"


def _remedy(lock: Resource) -> str:
    return f"If it should go:  {commands.lift(lock)}"


def _block_for_lock(finding: Finding, source: Resource, lock: Resource) -> None:
    cause = f"{_title(lock)} protects it"
    finding.act, finding.problem, finding.remedy = None, cause, _remedy(lock)
    # A controller takes a rule or a route out by an update, which that lock allows. So it may never be in our way.
    if _is_read_only(lock) or source.kind not in (kinds.SECURITY_RULE, kinds.ROUTE):
        finding.veto, finding.is_protected = cause, True
