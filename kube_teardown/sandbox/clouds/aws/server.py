"""The server that stands in for AWS. It runs on threads of this process, so it cannot outlive it."""

import os
import secrets
import threading
from collections.abc import Iterable
from typing import Any, Self

import botocore.session
from botocore.config import Config
from werkzeug.serving import WSGIRequestHandler, make_server

from kube_teardown.sandbox.clouds.aws.access import ADMIN, Faults, Keys
from kube_teardown.sandbox.clouds.aws.calls import Call
from kube_teardown.sandbox.clouds.aws.eks import Eks, WithEks

SERVICES = (
    *("EC2", "STS", "ELASTIC_LOAD_BALANCING", "ELASTIC_LOAD_BALANCING_V2", "ROUTE_53"),
    *("EKS", "AUTO_SCALING", "CLOUDFORMATION", "CLOUDWATCH_LOGS", "IAM", "PRICING"),
)
"""Those that the product calls, as boto3's variables spell them."""


class _Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True
    wbufsize = 1 << 16
    """Headers and body go out together. Go's SDK may close a connection on which the body comes late."""

    def log(self, type: str, message: str, *args: Any) -> None:
        """A line for each request would bury the demo's output."""


class AwsServer:
    region = "eu-central-1"

    def __init__(self) -> None:
        self._clients: dict[tuple[str, str], Any] = {}
        self._clients_lock = threading.Lock()
        # None of the user's profiles or files may reach the admin's clients.
        self._session = botocore.session.Session(
            {
                "profile": (None, None, None, None),
                "config_file": (None, None, os.devnull, None),
                "credentials_file": (None, None, os.devnull, None),
            }
        )
        self.reset()

    def __enter__(self) -> Self:
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._thread.join()

    def _serve(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return self._layer(environ, start_response)

    def reset(self) -> None:
        """Moves to a new, empty account with no keys and no faults. Other sandboxes are not touched."""
        self._layer = WithEks(str(10**11 + secrets.randbelow(9 * 10**11)))

    def env(self) -> dict[str, str]:
        """Points boto3 here, and away from the user's files and the metadata service."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            # These would win over AWS_ENDPOINT_URL, if the user had set them.
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
            **{f"AWS_ENDPOINT_URL_{service}": self.url for service in SERVICES},
        }

    def client(self, service: str, region: str = region) -> Any:
        """Returns the admin's client for that service."""
        with self._clients_lock:
            if (service, region) not in self._clients:
                self._clients[service, region] = self._session.create_client(
                    service,
                    region,
                    endpoint_url=self.url,
                    aws_access_key_id=ADMIN,
                    aws_secret_access_key="sandbox",
                    config=Config(retries={"total_max_attempts": 1}, max_pool_connections=32, proxies={}),
                )
            return self._clients[service, region]

    def ids(self) -> set[str]:
        return self._layer.ids()

    def page_by(self, size: int) -> None:
        self._layer.pages.size = size

    def linger(self, seconds: float) -> None:
        """Sets how long a deleted load balancer's interface stays."""
        self._layer.linger = seconds

    def end_lingering(self) -> None:
        """Lets those interfaces go at the next call."""
        self._layer.end_lingering()

    @property
    def account_id(self) -> str:
        return self._layer.account_id

    @property
    def eks(self) -> Eks:
        return self._layer.eks

    @property
    def keys(self) -> Keys:
        return self._layer.keys

    @property
    def faults(self) -> Faults:
        return self._layer.faults

    @property
    def calls(self) -> list[Call]:
        """Every call since the last reset, refused ones too."""
        return self._layer.calls
