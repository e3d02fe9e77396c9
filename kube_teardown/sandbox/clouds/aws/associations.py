"""A security group's associations with other VPCs, which moto does not have."""

from kube_teardown.sandbox.clouds.aws.calls import Call


class Associations:
    def __init__(self) -> None:
        self._pairs: set[tuple[str, str]] = set()

    def has(self, group: str) -> bool:
        return any(each == group for each, _ in self._pairs)

    def answer(self, call: Call) -> str | None:
        """Returns None for a call about anything else. The only filter is `group-id`."""
        pair = call.params.get("GroupId", ""), call.params.get("VpcId", "")
        match call.operation:
            case "AssociateSecurityGroupVpc":
                self._pairs.add(pair)
                body = "<state>associating</state>"
            case "DisassociateSecurityGroupVpc":
                self._pairs.discard(pair)
                body = "<state>disassociating</state>"
            case "DescribeSecurityGroupVpcAssociations":
                items = (
                    f"<item><groupId>{group}</groupId><vpcId>{vpc}</vpcId><state>associated</state></item>"
                    for group, vpc in sorted(self._pairs)
                    if group in (call.listed("Filter.1.Value") or [group])
                )
                body = f"<securityGroupVpcAssociationSet>{''.join(items)}</securityGroupVpcAssociationSet>"
            case _:
                return None
        return f"<{call.operation}Response>{body}</{call.operation}Response>"
