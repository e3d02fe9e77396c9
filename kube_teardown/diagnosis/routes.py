"""The routes that still name a Gateway which does not go. Some controllers hold the Gateway until there are none."""

import json

from kube_teardown.diagnosis.case import Case, Cause
from kube_teardown.kube.core import ROUTES, Route
from kube_teardown.kube.errors import ForbiddenError

MOST_NAMED = 10


def of_gateway(case: Case) -> Cause | None:
    """A clause and a remedy. None if it is known that no route names the Gateway."""
    gateway = case.obj.namespace, case.obj.name
    attached: list[Route] = []
    unread = []
    for kind in ROUTES:
        try:
            attached += (route for route in case.look(kind) if gateway in route.gateways)
        except ForbiddenError:
            unread.append(kind.resource)
    if attached:
        more = f" and {len(attached) - MOST_NAMED} more" if len(attached) > MOST_NAMED else ""
        named = attached[:MOST_NAMED]
        return Cause(
            f"it is still a parent of {', '.join(map(str, named))}{more}, which some controllers wait for",
            "\n".join(f"To take it out of {route}: {_detach(case, route, gateway)}" for route in named),
        )
    if unread:
        return Cause(
            "it may still be a parent of routes, which some controllers wait for and we may not list",
            "Take it out of the parentRefs of its routes. Or grant get, list, watch and delete on "
            f"{', '.join(unread)}, and run again.",
        )
    return None


def _detach(case: Case, route: Route, gateway: tuple[str, str]) -> str:
    """Leaves the route, which may serve something that is kept. The patch fails if the parents have moved since."""
    operations = []
    for place in reversed([place for place, parent in enumerate(route.gateways) if parent == gateway]):
        path = f"/spec/parentRefs/{place}"
        operations += [{"op": "test", "path": f"{path}/name", "value": gateway[1]}, {"op": "remove", "path": path}]
    return case.kubectl("patch", "--type=json", "-p", json.dumps(operations, separators=(",", ":")), on=route)
