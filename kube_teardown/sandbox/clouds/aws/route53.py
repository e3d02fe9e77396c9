"""moto's Route 53, put right where a teardown would notice.

As in AWS, a change is atomic, a DELETE must repeat the record and takes only that one, `*` is listed in octal, and a
page can end between two records of one name and type.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode
from xml.etree import ElementTree

from moto.route53.exceptions import Route53ClientError
from moto.route53.models import RecordSet, Route53Backend, route53_backends
from werkzeug import Request, Response

from kube_teardown.sandbox.clouds.aws.calls import Call
from kube_teardown.sandbox.clouds.aws.layer import Layer

ROOT = "/2013-04-01/"
OPERATIONS = {
    "GET hostedzone": "ListHostedZones",
    "POST hostedzone": "CreateHostedZone",
    "GET hostedzone/[^/]+/rrset/?": "ListResourceRecordSets",
    "POST hostedzone/[^/]+/rrset/?": "ChangeResourceRecordSets",
    "POST tags/hostedzone": "ListTagsForResources",
    "POST tags/hostedzone/.+": "ChangeTagsForResource",
}
PAGE = 300
_POSITION = {"name": "Name", "type": "Type", "identifier": "SetIdentifier"}


class WithRoute53(Layer):
    def __init__(self, account_id: str):
        super().__init__(account_id)
        backend = route53_backends[account_id]["aws"]
        vars(backend)["change_resource_record_sets"] = partial(_change, backend)

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        """Route 53 names its operations by method and path, where the other services have a parameter."""
        if not environ["PATH_INFO"].startswith(ROOT):
            return super().__call__(environ, start_response)
        request = Request(environ)
        asked = f"{request.method} {request.path.removeprefix(ROOT)}"
        operation = next((name for pattern, name in OPERATIONS.items() if re.fullmatch(pattern, asked)), asked)
        call = replace(Call.of(request), operation=operation, params={"Path": request.path, **request.args})
        return self._respond(call, request)(environ, start_response)

    def _forward(self, call: Call, request: Request) -> Response:
        if call.action != "route53:ListResourceRecordSets":
            return super()._forward(call, request)
        whole = Request(request.environ | {"QUERY_STRING": urlencode({"maxitems": 10**6})})
        response = super()._forward(call, whole)
        if response.status_code == 200:
            size = min(PAGE, self.pages.size, int(call.params.get("maxitems", PAGE)))
            response.set_data(_page(response.get_data(), call, size))
        return response


def _page(answer: bytes, call: Call, size: int) -> bytes:
    def order(name: str, type: str, identifier: str) -> tuple[list[str], str, str]:
        return _spelled(name).split(".")[::-1], type, identifier

    def place(item: ElementTree.Element) -> tuple[list[str], str, str]:
        return order(*(item.findtext(f"{{*}}{field}", "") for field in _POSITION.values()))

    root = ElementTree.fromstring(answer)
    listing, truncated = root.find("{*}ResourceRecordSets"), root.find("{*}IsTruncated")
    assert listing is not None
    assert truncated is not None
    start = order(*(call.params.get(key, "") for key in _POSITION))
    items = [item for item in sorted(listing, key=place) if place(item) >= start]
    listing[:] = items[:size]
    if items[size:]:
        truncated.text = "true"
        for key, field in _POSITION.items():
            if text := items[size].findtext(f"{{*}}{field}"):
                ElementTree.SubElement(root, f"NextRecord{key.capitalize()}").text = text
    return bytes(ElementTree.tostring(root))


def _change(backend: Route53Backend, zone_id: str, changes: list[dict[str, Any]]) -> None:
    zone = backend.get_hosted_zone(zone_id)
    records = {_key(each): each for each in zone.rrsets}
    for change in changes:
        action, record = change["Action"], _record(change["ResourceRecordSet"])
        stored, title = records.get(_key(record)), f"[name='{record.name}', type='{record.type}']"
        if not f".{record.name}".endswith(f".{_spelled(zone.name)}"):
            raise _invalid(f"RRSet with DNS name {record.name} is not permitted in zone {zone.name}")
        if action == "CREATE" and stored:
            raise _invalid(f"Tried to create resource record set {title} but it already exists")
        if action != "DELETE":
            records[_key(record)] = record
        elif not stored or vars(stored) != vars(record):
            cause = "the values provided do not match the current values" if stored else "it was not found"
            raise _invalid(f"Tried to delete resource record set {title} but {cause}")
        else:
            del records[_key(record)]
    zone.rrsets = list(records.values())


def _record(given: dict[str, Any]) -> RecordSet:
    stored = given | {"Name": _spelled(given["Name"])}
    stored["ResourceRecords"] = [each["Value"] for each in given.get("ResourceRecords") or ()]
    if alias := given.get("AliasTarget"):
        stored["AliasTarget"] = alias | {"DNSName": _spelled(alias["DNSName"])}
    return RecordSet(stored)


def _key(record: RecordSet) -> tuple[object, ...]:
    return record.name, record.type, record.set_identifier


def _spelled(name: str) -> str:
    return name.lower().rstrip(".").replace("*", "\\052") + "."


def _invalid(message: str) -> Route53ClientError:
    return Route53ClientError("InvalidChangeBatch", message)
