"""Lists, plain and aggregated: their pages, and what they say of a scope that does not answer."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from kube_teardown.sandbox.clouds.gcp import errors
from kube_teardown.sandbox.clouds.gcp.filters import compile_filter
from kube_teardown.sandbox.clouds.gcp.kinds import KINDS, SCOPES, Kind
from kube_teardown.sandbox.clouds.gcp.links import BASE, Ref
from kube_teardown.sandbox.clouds.gcp.store import Store
from kube_teardown.sandbox.objects import Object

LARGEST_PAGE = 500
_PLURAL_IN_KIND = ("urlMaps", "healthChecks")


class Listing:
    def __init__(self, store: Store):
        self._store = store
        self.page_size = LARGEST_PAGE
        self.unreachable: set[str] = set()
        """Scopes that are down, such as `zones/europe-west1-b`."""
        self.answers_in_part = False
        """Whether an aggregated list then leaves them out and names them, rather than fail."""

    def clear(self) -> None:
        self.page_size, self.answers_in_part = LARGEST_PAGE, False
        self.unreachable.clear()

    def plain(self, kind: Kind, project: str, scope: str, query: Mapping[str, str]) -> Object:
        refs = [ref for ref in self._store.refs(project, kind.collection) if ref.scope == scope]
        page, more = self._page(refs, query)
        path = f"projects/{project}/{scope}/{kind.collection}"
        items = {"items": list(page.values())} if page else {}
        return {"kind": f"compute#{kind.singular}List", "id": path, **items, **more, "selfLink": BASE + path}

    def aggregated(self, kind: Kind, project: str, query: Mapping[str, str]) -> Object:
        scopes = [scope for scope in SCOPES if (scope.partition("/")[0], kind.collection) in KINDS]
        down = [scope for scope in scopes if scope in self.unreachable]
        if down and not self.answers_in_part:
            raise errors.unavailable()
        page, more = self._page([r for r in self._store.refs(project, kind.collection) if r.scope not in down], query)
        items: Object = {}
        for scope in scopes:
            found = [body for ref, body in page.items() if ref.scope == scope]
            items[scope] = {kind.collection: found} if found else _warning(scope, scope in down)
        name = kind.collection if kind.collection in _PLURAL_IN_KIND else kind.singular
        path = f"projects/{project}/aggregated/{kind.collection}"
        answer = {"kind": f"compute#{name}AggregatedList", "id": path, "items": items, "selfLink": BASE + path}
        return answer | more | ({"unreachables": down} if down else {})

    def members(self, members: list[Object], query: Mapping[str, str]) -> Object:
        start = _position(query) or [0]
        end = start[0] + self._size(query)
        items = members[start[0] : end]
        return ({"items": items} if items else {}) | (_token([end]) if end < len(members) else {})

    def _page(self, refs: list[Ref], query: Mapping[str, str]) -> tuple[dict[Ref, Object], Object]:
        """The filter comes after the cut, so a page may be empty though more follow."""
        matches, size, last = compile_filter(query.get("filter", "")), self._size(query), _position(query)
        rest = [ref for ref in refs if list(ref) > last]
        page = {ref: body for ref in rest[:size] if matches(body := self._store.get(ref))}
        return page, _token(list(rest[size - 1])) if len(rest) > size else {}

    def _size(self, query: Mapping[str, str]) -> int:
        asked = query.get("maxResults", "0")
        if not asked.isdecimal() or int(asked) > LARGEST_PAGE:
            raise errors.invalid("maxResults", asked, f"Must be between 0 and {LARGEST_PAGE}.")
        return min(int(asked) or LARGEST_PAGE, self.page_size)


def _token(position: object) -> Object:
    return {"nextPageToken": base64.b64encode(json.dumps(position).encode()).decode()}


def _position(query: Mapping[str, str]) -> list[Any]:
    if not (token := query.get("pageToken")):
        return []
    try:
        return list(json.loads(base64.b64decode(token, validate=True)))
    except (ValueError, TypeError):
        raise errors.invalid("pageToken", token, "Supplied restart token is not valid.") from None


def _warning(scope: str, is_down: bool) -> Object:
    code, message = (
        ("UNREACHABLE", f"The scope '{scope}' could not be reached.")
        if is_down
        else ("NO_RESULTS_ON_PAGE", f"There are no results for scope '{scope}' on this page.")
    )
    return {"warning": {"code": code, "message": message, "data": [{"key": "scope", "value": scope}]}}
