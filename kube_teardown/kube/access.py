"""Asks a server what we may do, so that every missing permission is named before the first write."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kube_teardown.errors import TeardownError
from kube_teardown.kube.api import Api
from kube_teardown.kube.errors import NotFoundError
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


def missing(needs: Iterable[Need]) -> list[tuple[Need, str]]:
    """Returns each denied verb with its need. A kind that is not served needs nothing."""
    needs = list(dict.fromkeys(needs))
    everything = {"group": "*", "resource": "*", "verb": "*"}
    limited = {api for api in {need.api for need in needs} if not _allowed(api, everything)}
    asked = [
        (need, verb)
        for need in needs
        if need.api in limited and need.api.version(need.kind)
        for verb in need.verbs.split()
    ]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda pair: _allowed(pair[0].api, _attributes(*pair)), asked)
        return [pair for pair, allowed in zip(asked, answers, strict=True) if not allowed]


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


def _allowed(api: Api, attributes: dict[str, str]) -> bool:
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": attributes},
    }
    answer = api.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body=review)
    return bool(json.loads(answer)["status"]["allowed"])
