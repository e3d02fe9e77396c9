"""The one place that speaks to AWS: credentials, time-outs, retries and paging. Safe under threads."""

import random
import re
import threading
import time
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from kube_teardown.clouds.aws.failures import ThrottledError, UnreachableError, translate
from kube_teardown.errors import BadInputError, BlockedError, TeardownError
from kube_teardown.spec import AwsSpec

Json = dict[str, Any]

# botocore's retries count attempts, not time, so a silent endpoint would cost a time-out for each.
CONFIG = Config(connect_timeout=4, read_timeout=10, retries={"total_max_attempts": 1}, max_pool_connections=32)
SECONDS_TO_RETRY: dict[type[TeardownError], float] = {ThrottledError: 10.0, UnreachableError: 2.0}
IAM_PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
SECRET_KEYS = {
    "accessKeyId": "aws_access_key_id",
    "secretAccessKey": "aws_secret_access_key",
    "sessionToken": "aws_session_token",
}


class Client:
    def __init__(self, settings: AwsSpec, secret: Mapping[str, str] | None):
        self._region, self._role_arn = settings.region, settings.role_arn
        self._own_keys = {} if secret is None else _keys_in(secret)
        self._external_id = (secret or {}).get("externalId", "").strip()
        self._keys = self._own_keys
        self._renew_at = 0.0
        self._failed_renewal: tuple[float, TeardownError] | None = None
        self._session: Any = None
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()

    def call(self, service: str, operation: str, **params: Any) -> Json:
        """`operation` as boto3 spells it. Raises only TeardownErrors."""
        asked_at = time.monotonic()
        with self._lock:
            if self._role_arn and time.time() >= self._renew_at:
                self._renew(asked_at)
            if service not in self._clients:
                self._clients[service] = self._create(service, self._keys)
            client = self._clients[service]
        return _send(client, service, operation, params)

    def pages(self, service: str, operation: str, key: str, **params: Any) -> Iterator[Json]:
        """The items under `key`, from every page."""
        if service == "ec2":
            asked, answered, size = "NextToken", "NextToken", {"MaxResults": 500}
        else:
            asked, answered, size = "Marker", "NextMarker", {"PageSize": 400}
        while True:
            page = self.call(service, operation, **params, **size)
            yield from page.get(key, ())
            if not page.get(answered):
                return
            params[asked] = page[answered]

    def _renew(self, asked_at: float) -> None:
        """Threads that queued behind a failed attempt share its error, or each would add a time-out."""
        if self._failed_renewal and self._failed_renewal[0] > asked_at:
            raise self._failed_renewal[1]
        try:
            self._assume_role()
        except TeardownError as error:
            self._failed_renewal = time.monotonic(), error
            raise

    def _assume_role(self) -> None:
        params = {"RoleArn": self._role_arn, "RoleSessionName": "kube-teardown"}
        if self._external_id:
            params["ExternalId"] = self._external_id
        session = _send(self._create("sts", self._own_keys), "sts", "assume_role", params)["Credentials"]
        self._keys = {
            "aws_access_key_id": session["AccessKeyId"],
            "aws_secret_access_key": session["SecretAccessKey"],
            "aws_session_token": session["SessionToken"],
        }
        self._renew_at = (time.time() + session["Expiration"].timestamp()) / 2
        self._clients.clear()

    def _create(self, service: str, keys: Mapping[str, str]) -> Any:
        try:
            self._session = self._session or boto3.Session(region_name=self._region)
            return self._session.client(service, config=CONFIG, **keys)
        except (BotoCoreError, ClientError) as error:
            raise translate(error, f"{service} in {self._region}") from None
        except ValueError:
            raise BadInputError(f"boto3's settings for {service} are not valid; check AWS_ENDPOINT_URL.") from None


def _keys_in(secret: Mapping[str, str]) -> dict[str, str]:
    # A Secret made with `echo | base64` ends in a newline.
    values = {key: secret.get(key, "").strip() for key in SECRET_KEYS}
    for key, value in values.items():
        if (value or key != "sessionToken") and not re.fullmatch(r"[!-~]+", value):
            raise BlockedError(
                f"The credentials Secret has no usable {key}, and no other credentials are tried.",
                "Put the cluster's accessKeyId and secretAccessKey into the Secret.",
            )
    return {SECRET_KEYS[key]: value for key, value in values.items() if value}


def _send(client: Any, service: str, operation: str, params: Json) -> Json:
    action = f"{IAM_PREFIXES.get(service, service)}:{client.meta.method_to_api_mapping[operation]}"
    started, attempts = time.monotonic(), count()
    while True:
        try:
            answer: Json = getattr(client, operation)(**params)
            return answer
        except (BotoCoreError, ClientError, ResponseParserError) as error:
            failure = translate(error, action)
        pause = random.uniform(0.5, 1) * min(0.05 * 2 ** next(attempts), 2)
        if time.monotonic() - started + pause > SECONDS_TO_RETRY.get(type(failure), 0):
            raise failure
        time.sleep(pause)
