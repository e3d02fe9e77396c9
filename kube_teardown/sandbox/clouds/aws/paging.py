"""Cuts moto's whole answers into pages."""

import secrets
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from kube_teardown.sandbox.clouds.aws import filters, managed
from kube_teardown.sandbox.clouds.aws.calls import AwsError, Call

LISTS = {
    "ec2:DescribeInstances": ["reservationSet"],
    "ec2:DescribeVolumes": ["volumeSet"],
    "ec2:DescribeSnapshots": ["snapshotSet"],
    "ec2:DescribeNetworkInterfaces": ["networkInterfaceSet"],
    "ec2:DescribeSecurityGroups": ["securityGroupInfo"],
    "ec2:DescribeSecurityGroupRules": ["securityGroupRuleSet"],
    "ec2:DescribeVpcs": ["vpcSet"],
    "elasticloadbalancing:DescribeLoadBalancers": ["LoadBalancers", "LoadBalancerDescriptions"],
    "elasticloadbalancing:DescribeTargetGroups": ["TargetGroups"],
}


class Pages:
    """The rest of a list waits under its token, since moto takes too long to render it for each page."""

    def __init__(self) -> None:
        self.size = 1000
        self._rest: dict[str, tuple[Element, list[Element]]] = {}

    def first(self, call: Call, answer: bytes) -> bytes:
        root = ElementTree.fromstring(answer)
        ours = filters.taken_over(call)
        shown = (item for item in _list_in(call, root)[1] if managed.show(call, item))
        return self._cut(call, root, [item for item in shown if filters.passes(call, item, ours)])

    def following(self, call: Call) -> bytes | None:
        token = call.params.get("NextToken") or call.params.get("Marker")
        if not token:
            return None
        if token not in self._rest:
            raise AwsError("InvalidPaginationToken", "The token is not known.")
        return self._cut(call, *self._rest.pop(token))

    def _cut(self, call: Call, root: Element, items: list[Element]) -> bytes:
        parent, listing = _list_in(call, root)
        listing[:] = items[: self.size]
        name = "nextToken" if call.service == "ec2" else "NextMarker"
        for stale in parent.findall(f"{{*}}{name}"):
            parent.remove(stale)
        if rest := items[self.size :]:
            token = ElementTree.SubElement(parent, name).text = secrets.token_hex(8)
            self._rest[token] = root, rest
        return bytes(ElementTree.tostring(root))


def _list_in(call: Call, root: Element) -> tuple[Element, Element]:
    for parent in (root, *root):
        for name in LISTS[call.action]:
            if (listing := parent.find(f"{{*}}{name}")) is not None:
                return parent, listing
    return root, Element("empty")
