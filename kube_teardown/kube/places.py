"""The two namespaces that may hold our Leases and a cluster's own record.

Every run tries `kube-system` first, which is all that older releases know. Some clusters deny their users every write
there. A run then uses our own namespace, which must exist before anything else. So one request tells every other run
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
from kube_teardown.kube.errors import AdmissionError, ApiError, ConflictError, ForbiddenError, is_reserved
from kube_teardown.kube.transport import Transport

SYSTEM, OWN = "kube-system", "kube-teardown-state"
SECOND_TRY_SECONDS = 1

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

    Only a provider's denial does so by itself. Any other may be about the object, or may pass, and so counts only
    where that namespace exists.
    """
    return _is_denial(error) and (is_reserved(str(error)) or is_own_in_use(api))


def _is_denial(error: ApiError) -> bool:
    return error.is_denial if isinstance(error, AdmissionError) else isinstance(error, ForbiddenError)


def in_system(api: Api, send: Callable[[str], R]) -> R:
    """Calls `send` with `kube-system`, and once more before a denial that may pass is taken for a closed door."""
    try:
        return send(SYSTEM)
    except ApiError as error:
        if is_reserved(str(error)) or not is_closed(api, error):
            raise
    api.ctx.sleep(SECOND_TRY_SECONDS)
    return send(SYSTEM)


def write(api: Api, send: Callable[[str], R]) -> R:
    """Calls `send` with `kube-system`, and with our own namespace if the cluster denies that."""
    try:
        return in_system(api, send)
    except ApiError as error:
        if not is_closed(api, error):
            if isinstance(error, AdmissionError) and error.is_denial:
                error.args = (f"{error}. If all of {SYSTEM} is closed to you, create the namespace {OWN}",)
            raise
        denial = error
    is_there = False
    try:
        _put_in_use(api)
        is_there = True
        return send(OWN)
    except ApiError as error:
        # A policy that denies the object in both places is not mended by a namespace or a role.
        if not _is_denial(error) or (is_there and isinstance(error, AdmissionError)):
            raise
        raise NoPlaceError(
            f"{api.transport.host} denies a write to {SYSTEM} ({denial}), and to {OWN}, which stands in for it "
            f"({error}). {'Grant' if is_there else f'Create the namespace {OWN}, and grant'} get, list, watch, create, "
            "patch and delete on its leases, and for context/ on its configmaps. deploy/locked/ has the manifests"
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
