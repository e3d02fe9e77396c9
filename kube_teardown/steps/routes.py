"""A Gateway's routes go before it: some controllers keep its load balancer for as long as a route names it.

The keeper reads only the routes that have a sign, so what must stay of the others is worked out here.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from kube_teardown import findings
from kube_teardown.findings import Finding
from kube_teardown.gate.step import Step
from kube_teardown.keeping.kept import Kept
from kube_teardown.kube import access
from kube_teardown.kube.core import GATEWAYS, ROUTES, Route
from kube_teardown.kube.discovery import find_kind
from kube_teardown.kube.errors import AdmissionError, ForbiddenError, UnavailableError
from kube_teardown.kube.objects import Kind, Object, Reference
from kube_teardown.kube.view import View
from kube_teardown.targets import fence, notes, signs

CHECK = "the routes of Gateways that are deleted, which stay"


class _UnreadError(Exception):
    """An owner cannot be read."""


class Routes:
    def __init__(self, step: Step):
        self._step, self._cluster = step, step.cluster
        self._unreadable: set[Kind[Any]] = set()
        self._deletable: dict[Kind[Any], bool] = {}

    def going_before(self, found: list[Finding], view: View) -> list[Finding]:
        """The findings for the routes of the Gateways that `found` deletes. It makes each Gateway wait for its own."""
        if not any(each.obj and each.obj.type is GATEWAYS and each.action == "delete" for each in found):
            return []
        kept, by_uid = self._step.keeper.look(view, self._step.kinds), {each.identity: each for each in found}
        doomed: dict[tuple[str, str], Finding] = {}
        staying: dict[tuple[str, str], Finding] = {}
        for each in found:
            if each.obj and each.obj.type is GATEWAYS:
                goes = each.action == "delete" and not kept.keeps(each.obj)  # This look may be newer than `found`.
                (doomed if goes else staying)[each.namespace, each.name] = each
        routes = []
        for route in self._all(view):
            if not (parents := [doomed[key] for key in route.gateways if key in doomed]):
                continue
            owners, unread = self._owners(route, kept, view)
            if reason := _why_kept(route, owners, staying, kept) or unread or self._why_denied(route):
                routes.append(findings.keep(self._cluster.workload, route, reason))
                for owner in filter(None, (by_uid.get(each.uid) for each in owners)):
                    _orphaning(owner, f"what it owns is orphaned, since {route} is kept")
            else:
                routes.append(_orphaning(findings.delete(self._cluster.workload, route, f"it is on {parents[0]}")))
            # A new sign on a route will keep its Gateways too, once the keeper has seen it.
            if routes[-1].action == "delete" or signs.is_signed(route):
                for gateway in (gateway for gateway in parents if gateway.act):
                    gateway.act, gateway.reason = None, gateway.reason or "its routes go first"
        return routes

    def fenced(self) -> list[Kind[Any]]:
        """The kinds of routes, with an exception for those that would be kept."""
        record, workload = self._step.record, self._cluster.workload
        if not (served := [kind for kind in ROUTES if workload.version(kind)]):
            return []
        names = set(record.noted(notes.KEPT_LOAD_BALANCERS))
        if self._step.is_pending and not record.is_deleting_nodes:
            kept = self._step.keeper.look()
            gateways = (each for each in kept.contents.exposed if each.type is GATEWAYS)
            names |= {f"{each.namespace}/{each.name}" for each in gateways if kept.keeps(each)}
        if notes.OVERFLOW in names:
            return []
        admitted = _admitted(sorted(name for name in names if "/" in name))
        return [fence.Partly(kind.name, kind.group, kind.plural, Route, admitted=admitted) for kind in served]

    def _all(self, view: View) -> Iterator[Route]:
        for kind in (kind for kind in ROUTES if kind not in self._unreadable):
            try:
                yield from view.list(self._cluster.workload, kind)
            except ForbiddenError:
                self._unreadable.add(kind)
                self._cluster.denied(CHECK, f"list and watch {kind.resource}")

    def _why_denied(self, route: Route) -> str:
        if (kind := route.type) not in self._deletable:
            self._deletable[kind] = not access.missing([access.Need(self._cluster.workload, kind, "get delete")])
        if self._deletable[kind]:
            return ""
        self._cluster.denied(CHECK, f"get and delete {kind.resource}")
        return "we may not delete it"

    def _owners(self, route: Route, kept: Kept, view: View) -> tuple[list[Object], str]:
        """Its owners and theirs, and a clause if one of them cannot be read and so may have a sign."""
        found: dict[str, Object] = {}
        unread = ""
        refs = list(route.metadata.owner_references)
        while refs:
            if (ref := refs.pop()).uid in found:
                continue
            try:
                owner = kept.contents.objects.get(ref.uid) or self._read(ref, view)
            except _UnreadError:
                unread = f"its owner {ref.kind} {ref.name} cannot be read, and may have a sign"
                continue
            if owner:
                found[owner.uid] = owner
                refs += owner.metadata.owner_references
        return list(found.values()), unread

    def _read(self, ref: Reference, view: View) -> Object | None:
        workload, kind = self._cluster.workload, None
        try:
            if (kind := find_kind(workload, ref.group, ref.kind)) in self._unreadable:
                raise _UnreadError
            return next((each for each in view.list(workload, kind) if each.uid == ref.uid), None) if kind else None
        except (AdmissionError, ForbiddenError, UnavailableError):
            self._unreadable |= {kind} if kind else set()
            raise _UnreadError from None


def _why_kept(route: Route, owners: list[Object], staying: dict[tuple[str, str], Finding], kept: Kept) -> str:
    for holder in (route, kept.contents.namespaces.get(route.namespace), *owners):
        if holder and (sign := signs.keep_sign(holder) or signs.sign(holder, signs.PROTECT)):
            return f"{'it' if holder is route else holder} has {sign}"
    if owner := next(filter(kept.keeps, owners), None):
        return f"it belongs to {owner}, which is kept"
    for key, ref in zip(route.gateways, route.spec.parent_refs, strict=True):
        if not key:
            return f"it also serves the {ref.kind} {ref.name}"
        if key in staying:
            return f"it also serves {staying[key]}, which is kept"
    return ""


def _orphaning(finding: Finding, reason: str = "") -> Finding:
    """Makes its delete leave what it owns, and stop at a sign that is new. The other steps decide on the rest."""
    if finding.api and finding.obj and finding.action == "delete" and finding.act:
        finding.act = partial(finding.api.delete_unless, finding.obj, signs.is_signed, orphan=True)
        finding.reason = finding.reason or reason
    return finding


def _admitted(kept_gateways: list[str]) -> str:
    """In CEL: a route with no parent, with a parent that is kept or is no Gateway, or with `keep` on or above it."""
    namespace = "(has(p.namespace) ? p.namespace : request.namespace)"
    stays = (
        f"(has(p.group) && p.group != '{GATEWAYS.group}') || (has(p.kind) && p.kind != '{GATEWAYS.name}')"
        f" || ({namespace} + '/' + p.name) in {json.dumps(kept_gateways)}"
    )
    signed = (
        f"(has({marks}) && '{signs.KEEP}' in {marks} && {marks}['{signs.KEEP}'] != 'false')"
        for holder in ("object", "namespaceObject")
        for marks in (f"{holder}.metadata.annotations", f"{holder}.metadata.labels")
    )
    parents = "object.spec.parentRefs"
    return " || ".join((f"!has({parents})", f"size({parents}) == 0", f"{parents}.exists(p, {stays})", *signed))
