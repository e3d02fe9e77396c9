"""What a service manages, such as an instance of EKS Auto Mode. EC2 lists it only for a call that asks for such."""

from xml.etree.ElementTree import Element, SubElement

from kube_teardown.sandbox.clouds.aws.calls import Call
from kube_teardown.sandbox.clouds.aws.filters import TAG_KEYS

MANAGED = "aws:ec2:managed-launch"
"""In the sandbox, this tag makes an instance, a disk or an interface a managed one."""
_BY_ID = {
    "DescribeInstances": "InstanceId",
    "DescribeVolumes": "VolumeId",
    "DescribeNetworkInterfaces": "NetworkInterfaceId",
}


def show(call: Call, item: Element) -> bool:
    """Marks what is managed in one item of moto's list, and returns whether the call may see that item."""
    if call.operation not in _BY_ID:
        return True
    resources = item.findall("{*}instancesSet/{*}item") or [item]
    managed = [each for each in resources if any(key.text == MANAGED for key in each.iterfind(TAG_KEYS))]
    for resource in managed:
        operator = SubElement(resource, "operator")
        SubElement(operator, "managed").text = "true"
        SubElement(operator, "principal").text = "eks.amazonaws.com"
    is_asked_for = call.params.get("IncludeManagedResources") == "true" or bool(call.listed(_BY_ID[call.operation]))
    return is_asked_for or not managed
