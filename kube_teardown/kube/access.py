"""Asks a server what we may do, so that every missing permission is named before the first write."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from kube_teardown.errors import TeardownError
from kube_teardown.kube import places
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import NotFoundError, is_reserved
from kube_teardown.kube.objects import Kind, Model

READ = "list watch"


@dataclass(frozen=True)
class Need:
    api: Api
    kind: Kind[Any]
    verbs: str
    """Separated by spaces."""
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    instead: "tuple[Need, ...] | None" = None
    """What is needed in its place if the cluster lets us create no such object there, whatever our roles."""


def in_either_place(need: Need, also: Iterable[Need] = ()) -> Need:
    """A need in `kube-system` that our own namespace can meet too."""
    return replace(need, instead=(replace(need, namespace=places.OWN), *also))


def missing(needs: Iterable[Need]) -> list[tuple[Need, str]]:
    """Returns each denied verb with its need. A kind that is not served needs nothing."""
    needs = list(dict.fromkeys(needs))
    everything = {"group": "*", "resource": "*", "verb": "*"}
    limited = {api for api in {need.api for need in needs} if _denial(api, everything) is not None}
    denied = _denied([need for need in needs if need.api in limited])
    closed = {_place(need) for (need, verb), why in denied.items() if verb == "create" and _is_closed(need, why)}
    moved = [need for need in needs if need.instead is not None and _place(need) in closed]
    others = _denied([other for need in moved for other in need.instead or ()])
    return [*(pair for pair in denied if pair[0] not in moved), *others]


def _place(need: Need) -> object:
    return need.api, need.kind, need.namespace


def _is_closed(need: Need, reason: str) -> bool:
    if need.instead is None:
        return False
    return is_reserved(reason) or (need.namespace == places.SYSTEM and places.is_own_in_use(need.api))


def _denied(needs: list[Need]) -> dict[tuple[Need, str], str]:
    """Each denied verb with its need, and the server's reason."""
    asked = [(need, verb) for need in needs if need.api.version(need.kind) for verb in need.verbs.split()]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda pair: _denial(pair[0].api, _attributes(*pair)), asked)
        return {pair: reason for pair, reason in zip(asked, answers, strict=True) if reason is not None}


class _User(Model):
    username: str = ""


class _ReviewStatus(Model):
    user_info: _User


class _Review(Model):
    status: _ReviewStatus


def username(api: Api) -> str:
    """Whom the server takes us for. Empty if it does not say, as before Kubernetes 1.27."""
    with suppress(TeardownError):
        for version in ("authentication.k8s.io/v1", "authentication.k8s.io/v1beta1"):
            with suppress(NotFoundError):
                review = {"apiVersion": version, "kind": "SelfSubjectReview"}
                # Nothing is stored either way. As a dry run, it is not held back like a write.
                answer = api.hurried().request("POST", f"/apis/{version}/selfsubjectreviews", {"dryRun": "All"}, review)
                return api.parse(_Review, answer).status.user_info.username
    return ""


def _attributes(need: Need, verb: str) -> dict[str, str]:
    return {
        "group": need.kind.group,
        "resource": need.kind.plural,
        "subresource": need.subresource,
        "namespace": need.namespace,
        "name": need.name,
        "verb": verb,
    }


def _denial(api: Api, attributes: dict[str, str]) -> str | None:
    """None if it is allowed. Otherwise the reason, which may be empty."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    answer = api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body=review)
    status = json.loads(answer)["status"]
    return None if status["allowed"] else str(status.get("reason", ""))
