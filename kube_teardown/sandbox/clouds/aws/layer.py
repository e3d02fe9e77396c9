"""The WSGI application in front of moto."""

import os
import threading
from collections.abc import Iterable
from functools import cache
from io import BytesIO
from typing import Any
from urllib.parse import urlencode

from moto.core import responses
from moto.core.utils import method_names_from_class
from moto.iam.models import iam_backends
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.s3.models import s3_backends
from werkzeug import Request, Response

from kube_teardown.sandbox.clouds.aws import filters, pricing
from kube_teardown.sandbox.clouds.aws.access import ADMIN, Faults, Keys
from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call
from kube_teardown.sandbox.clouds.aws.paging import LISTS, Pages
from kube_teardown.sandbox.clouds.aws.region import Region

# moto's state belongs to the process, and is not safe under threads.
LOCK = threading.RLock()


@cache
def _moto() -> DomainDispatcherApplication:
    os.environ.setdefault("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    application = DomainDispatcherApplication(create_backend_app)
    # moto reads its own folders for every request, to find the service of a host.
    vars(application)["get_backend_for_host"] = cache(application.get_backend_for_host)
    # It also inspects the service's class for every request, to find the operation.
    vars(responses)["method_names_from_class"] = cache(method_names_from_class)
    return application


class Layer:
    """One account of moto's."""

    def __init__(self, account_id: str):
        self.account_id = account_id
        self.keys, self.faults, self.pages = Keys(), Faults(), Pages()
        self.calls: list[Call] = []
        self.linger = 0.0
        self._moto = _moto()
        self._regions: dict[str, Region] = {}

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request = Request(environ)
        return self._respond(Call.of(request), request)(environ, start_response)

    def _respond(self, call: Call, request: Request) -> Response:
        with LOCK:
            self.calls.append(call)
            try:
                response = self._answer(call, request)
            except AwsError as error:
                response = error.response(call.service)
        for hook in list(self.faults.after_call) if call.access_key_id != ADMIN else ():
            hook(call)
        return response

    def ids(self) -> set[str]:
        """Returns the ids of everything that exists in the account."""
        with LOCK:
            users = iam_backends[self.account_id]["aws"].users
            buckets = s3_backends[self.account_id]["aws"].buckets
            return {*users, *buckets}.union(*(region.ids() for region in self._regions.values()))

    def end_lingering(self) -> None:
        with LOCK:
            for region in self._regions.values():
                region.end_lingering()

    def _answer(self, call: Call, request: Request) -> Response:
        self.keys.check(call)
        if call.access_key_id != ADMIN:
            self.faults.check(call)
        if call.action in LISTS and (page := self.pages.following(call)):
            return Response(page, content_type="text/xml")
        if call.service == "pricing":
            return pricing.answer(call)
        if call.service not in ("ec2", "elasticloadbalancing"):
            return self._forward(call, request)
        if call.region not in self._regions:
            self._regions[call.region] = Region(self.account_id, call.region)
        self._regions[call.region].before(call)
        if answer := self._regions[call.region].associations.answer(call):
            return Response(answer, content_type="text/xml")
        response = self._forward(call, request)
        if response.status_code == 200:
            self._regions[call.region].after(call, self.linger)
        return response

    def _forward(self, call: Call, request: Request) -> Response:
        body = _unpaged(call) if call.action in LISTS else request.get_data()
        environ = request.environ | {
            "wsgi.input": BytesIO(body),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_X_MOTO_ACCOUNT_ID": self.account_id,
        }
        response = Response.from_app(self._moto, environ, buffered=True)
        if response.status_code == 200 and call.action in LISTS:
            response.set_data(self.pages.first(call, response.get_data()))
        if response.status_code == 200 and call.action == "sts:AssumeRole":
            response.set_data(self.keys.admit_session(call, response.get_data()))
        return response


def _unpaged(call: Call) -> bytes:
    """The request for the whole list, which the layer then filters and cuts."""
    hidden = ("MaxResults", *filters.taken_over(call))
    params = {key: value for key, value in call.params.items() if not key.startswith(hidden)}
    if call.operation == "DescribeLoadBalancers":
        params["PageSize"] = "100000"
    return urlencode(params).encode()
