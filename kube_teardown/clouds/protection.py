"""Turns deletion protection into a veto, in all clouds. The teardown never switches it off."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kube_teardown.clouds.errors import GoneError
from kube_teardown.clouds.order import Order
from kube_teardown.clouds.resources import CloudResource, Role
from kube_teardown.clouds.scope import Scope
from kube_teardown.findings import Finding

TRUST_SECONDS = 30


class Protections:
    """Remembers which resources were unprotected, since asking takes one call for each.

    Where the teardown deletes a resource itself, the cloud's refusal tells it of a new protection. Where a controller
    does, only asking again can.
    """

    def __init__(self) -> None:
        self._unprotected: dict[str, float] = {}
        """When each was asked about."""

    def checked_findings(self, order: Order) -> list[Finding]:
        """Returns the order's findings with a veto on what is protected, and without the rules that it still needs."""
        findings = list(order.findings())
        at_risk, began = [finding for finding in findings if _is_at_risk(finding, order)], time.monotonic()
        self._check_since(began - TRUST_SECONDS, order, at_risk)
        if not any(finding.outstanding or finding.veto for finding in findings):  # This look would end the step.
            self._check_since(began, order, at_risk)
        needed = {rule.id for finding in findings if finding.veto for rule in order.rules_of(finding.name)}
        return [finding for finding in findings if finding.name not in needed]

    def forget(self, id: str) -> None:
        """Call this when the cloud refuses a delete: protection may have been switched on since it was checked."""
        self._unprotected.pop(id, None)

    def _check_since(self, moment: float, order: Order, findings: list[Finding]) -> None:
        def is_known(finding: Finding) -> bool:
            asked = self._unprotected.get(finding.name)
            return asked is not None and (finding.action == "delete" or asked >= moment)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(self._check, order), [finding for finding in findings if not is_known(finding)]))

    def _check(self, order: Order, finding: Finding) -> None:
        try:
            command = order.actions.unprotect_command(finding.name)
        except GoneError:
            return
        if command:
            self.forget(finding.name)
            order.veto(finding, "it has deletion protection", f"If it should go:  {command}")
            finding.is_protected = True
        else:
            self._unprotected[finding.name] = time.monotonic()


def _is_at_risk(finding: Finding, order: Order) -> bool:
    return bool(
        (finding.action == "delete" and (finding.act or order.rules_of(finding.name)))
        or _is_left_to_a_controller(order.resources[finding.name], order.scope)
    )


def _is_left_to_a_controller(resource: CloudResource, scope: Scope) -> bool:
    """Whether a controller will try to delete it. At a protection, that controller waits for ever or lifts it."""
    if resource.role is Role.LOAD_BALANCER:
        is_a_controllers = bool(resource.made_for or resource.clusters)
        return is_a_controllers and scope.controllers_at_work and resource.name.lower() in scope.doomed_load_balancers
    return resource.id in scope.ending and not resource.is_past_saving and not resource.ignores_protection
