"""The one place that calls the Compute Engine API. Every call is retried, and ended by the run's deadline."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import requests
from google.api_core.page_iterator import HTTPIterator
from requests.adapters import HTTPAdapter

from kube_teardown.clouds.errors import OutageError, ThrottledError
from kube_teardown.clouds.gcp import failures, paths
from kube_teardown.clouds.gcp.credentials import Login
from kube_teardown.errors import BadInputError, NoAnswerError, TeardownError
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext

Json = dict[str, Any]

ENDPOINT = "https://compute.googleapis.com/compute/v1/"
ENDPOINT_VARIABLE = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"
LIST_ENDPOINTS = "listNetworkEndpoints"
PARTY = "Google Cloud (Compute Engine)"
TIMEOUT_SECONDS = (4, 20)
"""To connect, and to answer."""
WHILE_THROTTLED = Retry(lambda error: isinstance(error, ThrottledError), attempts=100, seconds=10, longest_pause=2)
WHILE_FAILING = Retry(lambda error: isinstance(error, OutageError), attempts=100, seconds=2, longest_pause=0.5)
WITH_A_NEW_TOKEN = Retry(lambda error: isinstance(error, failures.RejectedError), attempts=2)
HARMLESS_WARNINGS = re.compile("NO_RESULTS_ON_PAGE|DEPRECATED_.*|EXPERIMENTAL_TYPE_USED|QUOTA_INFO_UNAVAILABLE")


class Client:
    """Safe under threads. A path begins with `projects/`, and `permission` is what IAM asks for the call."""

    def __init__(self, login: Login, ctx: RunContext):
        self.login, self.ctx, self._endpoint = login, ctx, _endpoint()
        self._session = requests.Session()
        self._session.mount(self._endpoint, HTTPAdapter(pool_maxsize=32))

    def call(
        self,
        method: str,
        path: str,
        permission: str,
        params: Mapping[str, str] | None = None,
        body: Json | None = None,
        is_write: bool = False,
    ) -> Json:
        def attempt() -> Json:
            headers = self.login.headers()
            send = partial(self._send, method, path, permission, params, body, headers)
            try:
                return self.ctx.call(PARTY, send, is_write)
            except failures.RejectedError:
                self.login.reject(headers)
                raise

        patiently = partial(WHILE_FAILING.call, self.ctx, PARTY, attempt)
        try:
            return WITH_A_NEW_TOKEN.call(self.ctx, PARTY, partial(WHILE_THROTTLED.call, self.ctx, PARTY, patiently))
        except ThrottledError:
            if self.ctx.is_late:
                raise NoAnswerError(f"{PARTY}, which is throttling") from None
            raise

    def own_project(self) -> str | None:
        """The project of the credentials, if they name one."""
        return WHILE_FAILING.call(self.ctx, PARTY, self.login.project)

    def items(self, path: str, permission: str, body: Json | None = None, **query: str) -> Iterator[Json]:
        """All of a plain or an aggregated list, or an error. A list that takes a `body` is a POST."""

        def page(method: str, path: str, query_params: Mapping[str, str]) -> Json:
            params = {**query, **query_params, **({"includeAllScopes": "true"} if "/aggregated/" in path else {})}
            answer = self.call(method if body is None else "POST", path, permission, params, body)
            return {"items": _all_of(answer, path), "nextPageToken": answer.get("nextPageToken") or None}

        yield from HTTPIterator(None, page, path, lambda _, item: item)

    def _send(
        self,
        method: str,
        path: str,
        permission: str,
        params: Mapping[str, str] | None,
        body: Json | None,
        headers: Mapping[str, str],
    ) -> Json:
        try:
            response = self._session.request(
                method,
                self._endpoint + quote(path, safe="/:"),
                params=params,
                json=body,
                headers=headers,
                auth=lambda request: request,  # Or an entry in ~/.netrc would take the token's place.
                timeout=TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except OSError as error:  # Only the class's name: the text can quote a header or a proxy's password.
            raise OutageError(f"Google Cloud did not answer {permission} ({type(error).__name__}).") from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if response.status_code != 200:
            raise _refusal(response.status_code, answer, permission, paths.project(path))
        may_lack_kind = paths.name(path) == LIST_ENDPOINTS
        if not (isinstance(answer, dict) and (may_lack_kind or str(answer.get("kind")).startswith("compute#"))):
            raise OutageError(f"The answer to {permission} is not Compute Engine's.")
        return answer


def _endpoint() -> str:
    given = os.environ.get(ENDPOINT_VARIABLE) or ENDPOINT
    if not re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", given):
        raise BadInputError(f"{ENDPOINT_VARIABLE} must be a URL such as {ENDPOINT}")
    return given.rstrip("/") + "/"


def _refusal(status: int, answer: Any, permission: str, project: str) -> TeardownError:
    try:
        error = answer["error"]
        reasons = [str(each.get("reason")) for each in (*error.get("errors", ()), *error.get("details", ()))]
        return failures.translate(status, reasons, str(error.get("message", "")), permission, project)
    except (KeyError, TypeError, AttributeError):
        return failures.translate(status, (), "", permission, project)


def _all_of(page: Json, path: str) -> list[Json]:
    """Raises if the page says that something is missing from it, since what is missing would count as gone."""
    listed = page.get("items") or []
    scopes: Mapping[str, Json] = listed if isinstance(listed, dict) else {}
    codes = {where: each.get("warning", {}).get("code") for where, each in {"the project": page, **scopes}.items()}
    gaps = [f"{where} ({code})" for where, code in codes.items() if code and not HARMLESS_WARNINGS.fullmatch(code)]
    if gaps := gaps or page.get("unreachables") or []:
        raise OutageError(
            f"Google Cloud's list of {paths.name(path)} in {paths.project(path)} is incomplete: {', '.join(gaps[:3])}"
        )
    return [item for each in scopes.values() for item in each.get(paths.name(path), ())] if scopes else list(listed)
