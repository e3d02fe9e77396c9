"""The two namespaces that may hold our Leases and a cluster's own record.

Every run tries `kube-system` first, which is all that older releases know. Some clusters deny their users every write
there. A run then uses our own namespace, which it creates before anything else. So one request tells every other run
whether it must look there too.

That namespace is not the workers', and is known by its name alone: a role within a namespace may label it, but cannot
create one.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from weakref import WeakKeyDictionary

from kube_teardown.errors import RefusedError
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import NAMESPACES
from kube_teardown.kube.errors import AdmissionError, ApiError, ConflictError, ForbiddenError, ReservedError
from kube_teardown.kube.transport import Transport

SYSTEM, OWN = "kube-system", "kube-teardown-state"

R = TypeVar("R")
_last_seen: WeakKeyDictionary[Transport, bool] = WeakKeyDictionary()


class NoPlaceError(RefusedError):
    """Neither namespace takes a write."""

    cause = "forbidden"


def look(api: Api) -> bool:
    """Whether our own namespace exists. False if we may not ask, as with the first release's roles."""
    exists = False
    with suppress(ForbiddenError):
        exists = api.get(NAMESPACES, OWN) is not None
    _last_seen[api.transport] = exists
    return exists


def is_own_in_use(api: Api) -> bool:
    """As of the last `look` at that server. A run looks again once it has its Leases."""
    return _last_seen[api.transport] if api.transport in _last_seen else look(api)


def was_own_in_use(api: Api) -> bool | None:
    """What the last `look` saw. None if there was none."""
    return _last_seen.get(api.transport)


def is_closed(api: Api, error: ApiError) -> bool:
    """Whether this answer to a write in `kube-system` sends us to our own namespace.

    The lack of a role does so only where that namespace exists: some clusters let nobody grant such a role.
    """
    if isinstance(error, AdmissionError):
        return error.is_denial
    return isinstance(error, ReservedError) or (isinstance(error, ForbiddenError) and is_own_in_use(api))


def write(api: Api, send: Callable[[str], R]) -> R:
    """Calls `send` with `kube-system`, and with our own namespace if the cluster denies that."""
    try:
        return send(SYSTEM)
    except ApiError as error:
        if not is_closed(api, error):
            raise
        denial = error
    try:
        _put_in_use(api)
        return send(OWN)
    except (ForbiddenError, AdmissionError) as error:
        if isinstance(error, AdmissionError) and not error.is_denial:
            raise
        raise NoPlaceError(
            f"{api.transport.host} denies a write to {SYSTEM} ({denial}), and to {OWN}, which stands in for it "
            f"({error}). Create the namespace {OWN}, and grant get, list, watch, create, patch and delete on its "
            "leases, and for context/ on its configmaps. deploy/locked/ has both"
        ) from None


def _put_in_use(api: Api) -> None:
    if not (namespace := api.get(NAMESPACES, OWN)):
        with suppress(ConflictError):
            api.create(NAMESPACES, {"metadata": {"name": OWN}})
    elif namespace.terminating:
        raise NoPlaceError(
            f"{api.transport.host} denies writes to {SYSTEM}, and {namespace}, which stands in for it, is being "
            "deleted. Run again once it has gone. If a teardown's record holds it up, note that ConfigMap's choices "
            "to keep, and take its finalizers off"
        )
    _last_seen[api.transport] = True
