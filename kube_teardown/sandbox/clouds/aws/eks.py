"""EKS's API, in place of moto's, which lacks most of what a teardown meets.

Deleting takes time, is refused in AWS's cases, and ends with whatever was hooked to it. Every answer is checked
against botocore's model of the service.
"""

import json
import re
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from botocore.model import ServiceModel
from botocore.session import Session
from botocore.validate import ParamValidator
from moto.ec2.models import ec2_backends
from werkzeug import Request, Response

from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call
from kube_teardown.sandbox.clouds.aws.layer import LOCK
from kube_teardown.sandbox.clouds.aws.route53 import WithRoute53

Json = dict[str, Any]


class _Kind(NamedTuple):
    one: str
    many: str
    name: str
    arn: str
    """These are the keys in the API's answers."""


KINDS = {
    "Cluster": _Kind("cluster", "clusters", "name", "arn"),
    "Nodegroup": _Kind("nodegroup", "nodegroups", "nodegroupName", "nodegroupArn"),
    "FargateProfile": _Kind("fargateProfile", "fargateProfileNames", "fargateProfileName", "fargateProfileArn"),
    "Capability": _Kind("capability", "capabilities", "capabilityName", "arn"),
}
_LISTS = {"ListCapabilities": "Capability", **{f"List{kind}s": kind for kind in KINDS}}


@dataclass
class Item:
    described: Json
    """What the API answers. A test may change it."""
    at_end: Callable[[], object] = lambda: None
    """Removes what goes with it."""
    stack: str = ""
    """The CloudFormation stack that has it."""
    place_in_stack: int = 0
    """How many of the stack's resources come before it. CloudFormation lists only the first 100."""
    parts: dict[tuple[str, str], "Item"] = field(default_factory=dict)
    """By kind and name."""


class Eks:
    def __init__(self, account_id: str):
        self._account_id = account_id
        self._regions: dict[str, Item] = {}
        self.latency = 0.1
        """How many seconds a deletion takes."""
        self.endings: list[threading.Timer] = []

    def cluster(self, region: str, name: str) -> Item | None:
        return self._regions.setdefault(region, Item({})).parts.get(("Cluster", name))

    def answer(self, call: Call, body: Json, page_size: int) -> Json:
        holder = self._regions.setdefault(call.region, Item({}))
        if not re.fullmatch(r"[0-9A-Za-z][-\w]*", call.params.get("name", "none"), re.ASCII):
            raise AwsError("InvalidParameterException", "The name parameter contains invalid characters.")
        if "Cluster" not in call.operation:
            holder = _find(holder, "Cluster", call.params.get("name", ""))
        if call.operation in _LISTS:
            return _page(holder, _LISTS[call.operation], int(call.params.get("nextToken", 0)), page_size)
        if call.operation == "UpdateClusterConfig":
            _find(holder, "Cluster", call.params["name"]).described["deletionProtection"] = body["deletionProtection"]
            return {"update": {"status": "Successful"}}
        verb = next((verb for verb in ("Create", "Describe", "Delete") if call.operation.startswith(verb)), "")
        if not verb or (kind := call.operation.removeprefix(verb)) not in KINDS:
            raise AwsError("InvalidRequestException", f"The sandbox has no {call.operation}.")
        keys = KINDS[kind]
        if verb == "Create":
            return {keys.one: self._create(call, holder, kind, body)}
        item = _find(holder, kind, call.params[keys.name])
        if verb == "Delete":
            self._delete(holder, kind, item)
        return {keys.one: item.described}

    def _create(self, call: Call, holder: Item, kind: str, given: Json) -> Json:
        keys, known = KINDS[kind], _model().shape_for(kind).members  # type: ignore[attr-defined]
        if (kind, name := given[keys.name]) in holder.parts:
            raise AwsError("ResourceInUseException", f"{kind} already exists with name: {name}", 409)
        path = "/".join(filter(None, (kind.lower(), call.params.get("name"), name)))
        given = given | {"clusterName": call.params.get("name")}
        described = {key: value for key, value in given.items() if key in known}
        described |= {keys.arn: f"arn:aws:eks:{call.region}:{self._account_id}:{path}"}
        described |= {"createdAt": round(time.time(), 3), "status": "ACTIVE", "tags": given.get("tags", {})}
        if kind == "Cluster":
            id, network = secrets.token_hex(16).upper(), described["resourcesVpcConfig"]
            subnets = ec2_backends[self._account_id][call.region].describe_subnets()
            network["vpcId"] = next((each.vpc_id for each in subnets if each.id in network.get("subnetIds", ())), "")
            described["endpoint"] = f"https://{id}.eks.invalid"
            described["identity"] = {"oidc": {"issuer": f"https://oidc.eks.invalid/id/{id}"}}
        holder.parts[kind, name] = Item(described)
        return described

    def _delete(self, holder: Item, kind: str, item: Item) -> None:
        described = item.described
        if described["status"] == "DELETING":
            return
        if described.get("deletionProtection"):
            raise AwsError("InvalidRequestException", "The cluster has deletion protection enabled.")
        if item.parts:
            raise AwsError("ResourceInUseException", f"The cluster has a {min(item.parts)[0]} attached.", 409)
        statuses = (each.described["status"] for (its_kind, _), each in holder.parts.items() if its_kind == kind)
        if kind == "FargateProfile" and "DELETING" in statuses:
            raise AwsError("ResourceInUseException", "Another Fargate profile is being deleted.", 409)

        def end() -> None:
            item.at_end()
            with LOCK:
                holder.parts.pop((kind, described[KINDS[kind].name]), None)

        described["status"] = "DELETING"
        self.endings.append(timer := threading.Timer(self.latency, end))
        timer.daemon = True
        timer.start()


class WithEks(WithRoute53):
    def __init__(self, account_id: str):
        super().__init__(account_id)
        self.eks = Eks(account_id)

    def _forward(self, call: Call, request: Request) -> Response:
        if call.action == "cloudformation:DescribeStackResources" and (name := call.params.get("PhysicalResourceId")):
            return _stack_with(name, self.eks.cluster(call.region, name))
        if call.service != "eks":
            return super()._forward(call, request)
        answer = self.eks.answer(call, json.loads(request.get_data() or "{}"), self.pages.size)
        shape = _model().operation_model(call.operation).output_shape
        assert shape
        faults = ParamValidator().validate(_for_the_validator(answer), shape)
        assert not faults.has_errors(), faults.generate_report()
        return Response(json.dumps(answer), content_type="application/json")


@cache
def _model() -> ServiceModel:
    return Session().get_service_model("eks")


def _for_the_validator(answer: Json) -> Any:
    """It takes a time as an integer, where the API has fractions."""
    return json.loads(json.dumps(answer), parse_float=lambda text: int(float(text)))


def _find(holder: Item, kind: str, name: str) -> Item:
    if (kind, name) not in holder.parts:
        raise AwsError("ResourceNotFoundException", f"No {kind} found for name: {name}.", 404)
    return holder.parts[kind, name]


def _page(holder: Item, kind: str, start: int, size: int) -> Json:
    names = sorted(name for its_kind, name in holder.parts if its_kind == kind)
    items = [{"capabilityName": name} if kind == "Capability" else name for name in names[start : start + size]]
    return {KINDS[kind].many: items} | ({"nextToken": str(start + size)} if names[start + size :] else {})


def _stack_with(name: str, cluster: Item | None) -> Response:
    if not (cluster and cluster.stack):
        raise AwsError("ValidationError", f"Stack for {name} does not exist")
    fields = {"StackName": cluster.stack, "PhysicalResourceId": name, "ResourceType": "AWS::EKS::Cluster"}
    others = [fields | {"PhysicalResourceId": f"other-{number}"} for number in range(cluster.place_in_stack)]
    members = ("".join(f"<{key}>{value}</{key}>" for key, value in each.items()) for each in [*others, fields][:100])
    text = "".join(f"<member>{member}</member>" for member in members)
    for key in ("StackResources", "DescribeStackResourcesResult", "DescribeStackResourcesResponse"):
        text = f"<{key}>{text}</{key}>"
    return Response(text, content_type="text/xml")
