"""The one place that calls AWS's services. Every call is paged, retried and ended by the run's deadline."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import BotoCoreError, ClientError
from botocore.loaders import create_loader
from botocore.paginate import Paginator
from botocore.parsers import ResponseParserError
from botocore.session import Session

from kube_teardown.clouds.aws.failures import translate
from kube_teardown.clouds.aws.kind import Json
from kube_teardown.clouds.errors import OutageError, ThrottledError
from kube_teardown.errors import BadInputError, NoAnswerError
from kube_teardown.retries import Retry
from kube_teardown.run_context import RunContext

R = TypeVar("R")

# botocore's own retries are off: they count attempts rather than time, and sleep past the deadline.
CONFIG = Config(connect_timeout=4, read_timeout=10, retries={"total_max_attempts": 1}, max_pool_connections=32)
WHILE_THROTTLED = Retry(lambda error: isinstance(error, ThrottledError), attempts=100, seconds=10, longest_pause=2)
WHILE_FAILING = Retry(lambda error: isinstance(error, OutageError), attempts=100, seconds=2, longest_pause=0.5)
PAGE_SIZES = {"ec2": {"MaxResults": 500}, "elb": {"PageSize": 400}, "elbv2": {"PageSize": 400}}
"""Any other service gets its own default."""
READS = ("describe_", "list_", "get_", "head_", "assume_role")
"""Any other operation counts as a write."""
HOMES = {"pricing": "us-east-1"}
"""The services that answer for all regions from one."""
WITH_HIDDEN = "IncludeManagedResources"
"""Without it, EC2 may leave out what a service manages, such as the instances of EKS Auto Mode."""

_shared_loader = cache(create_loader)


class Client:
    """Calls any service in one region, with the keys that `keys` gives at that moment. Safe under threads."""

    def __init__(self, region: str, keys: Callable[[], ReadOnlyCredentials], ctx: RunContext):
        self._region, self._keys, self._ctx = region, keys, ctx
        self._session = new_session(region)
        self._clients: dict[str, tuple[ReadOnlyCredentials, Any]] = {}
        self._lock = threading.Lock()

    def in_region(self, region: str) -> "Client":
        """It shares the keys, so that the user's credentials are looked up once."""
        return Client(region, self._keys, self._ctx)

    def call(self, service: str, operation: str, **params: Any) -> Json:
        client = self._client(service)
        model, name = client.meta.service_model, client.meta.method_to_api_mapping[operation]
        action = f"{model.signing_name}:{name}"
        if (takes := model.operation_model(name).input_shape) and WITH_HIDDEN in takes.members:
            params = {WITH_HIDDEN: True} | params

        def send() -> Json:
            try:
                answer: Json = getattr(client, operation)(**params)
            except (BotoCoreError, ClientError, ResponseParserError) as error:
                raise translate(error, action) from None
            return answer

        return exchange(self._ctx, self._party(service), send, is_write=not operation.startswith(READS))

    def pages(self, service: str, operation: str, key: str, **params: Any) -> Iterator[Json]:
        meta = self._client(service).meta
        name = meta.method_to_api_mapping[operation]
        try:
            # Not the client's `get_paginator`: each page must go through `call`, to be retried on its own.
            paginator: Any = Paginator(
                partial(self.call, service, operation),  # type: ignore[arg-type]  # The stubs say str.
                self._session.get_paginator_model(service).get_paginator(name),
                meta.service_model.operation_model(name),
            )
            for page in paginator.paginate(**PAGE_SIZES.get(service, {}) | params):
                yield from page.get(key, ())
        except BotoCoreError as error:
            raise translate(error, f"{meta.service_model.signing_name}:{name}") from None

    def signed_url(self, service: str, query: Mapping[str, str], headers: Mapping[str, str]) -> str:
        """A GET that whoever has the URL can send, with those headers. It is a secret."""
        meta = self._client(service).meta
        request = AWSRequest("GET", f"{meta.endpoint_url}/?{urlencode(query)}", dict(headers))
        region = "us-east-1" if meta.region_name == "aws-global" else self._region  # As STS's legacy endpoint asks.
        SigV4QueryAuth(self._keys(), service, region, expires=60).add_auth(request)
        return str(request.url)

    def _party(self, service: str) -> str:
        return f"AWS ({service} in {HOMES.get(service, self._region)})"

    def _client(self, service: str) -> Any:
        keys = self._keys()
        with self._lock:
            if service not in self._clients or self._clients[service][0] != keys:
                # With some of the user's settings, botocore asks the network while it makes a client.
                self._clients[service] = (
                    keys,
                    self._ctx.call(self._party(service), partial(self._create, service, keys)),
                )
            return self._clients[service][1]

    def _create(self, service: str, keys: ReadOnlyCredentials) -> Any:
        try:
            return self._session.create_client(
                service,
                HOMES.get(service),
                config=CONFIG,
                aws_access_key_id=keys.access_key,
                aws_secret_access_key=keys.secret_key,
                aws_session_token=keys.token,
            )
        except (BotoCoreError, ClientError) as error:
            raise translate(error, f"{service} in {self._region}") from None
        except ValueError:
            raise BadInputError(f"boto3's settings for {service} are not valid; check AWS_ENDPOINT_URL.") from None


def new_session(region: str) -> Session:
    """Returns a botocore session. All sessions share the services' models, which are slow to load and large."""
    session = Session()
    session.set_config_variable("region", region)
    session.lazy_register_component("data_loader", lambda: _shared_loader(session.get_config_variable("data_path")))
    return session


def exchange(ctx: RunContext, party: str, send: Callable[[], R], is_write: bool = False) -> R:
    """Runs `send` within the run's deadline, and again for a while if AWS throttles or fails."""
    attempt = partial(ctx.call, party, send, is_write=is_write)
    try:
        return WHILE_THROTTLED.call(ctx, party, partial(WHILE_FAILING.call, ctx, party, attempt))
    except ThrottledError:
        if ctx.is_late:
            raise NoAnswerError(f"{party}, which is throttling") from None
        raise
