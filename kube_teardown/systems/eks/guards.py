"""What AWS can say against a teardown, without the cluster being contacted."""

from collections.abc import Mapping

from kube_teardown.clouds import keep_tag
from kube_teardown.clouds.aws.kind import Json
from kube_teardown.clouds.errors import DeniedError
from kube_teardown.clouds.resources import CloudResource
from kube_teardown.errors import BlockedError, RefusedError
from kube_teardown.systems.eks import owners
from kube_teardown.systems.eks.api import Eks
from kube_teardown.systems.eks.owners import Owner
from kube_teardown.targets import signs


def sign_in(tags: Mapping[str, str]) -> str | None:
    return keep_tag.choice_on(CloudResource("", "", tags=tags))


def refuse_if_barred(eks: Eks, described: Json, is_kept: bool) -> None:
    """The guards that need no further call. A protection holds even where the control plane is to stay."""
    tags = described.get("tags", {})
    if described["status"] == "DELETING":
        return
    if described.get("connectorConfig"):
        raise RefusedError(f"{eks} runs elsewhere, and is only registered with EKS; use context/NAME for it")
    if described.get("deletionProtection"):
        command = eks.command("update-cluster-config", "--name", eks.name, "--no-deletion-protection")
        raise RefusedError(f"{eks} has deletion protection. If it should go:  {command}").because("protected")
    if key := sign_in({key: value for key, value in tags.items() if key == signs.PROTECT or not is_kept}):
        raise RefusedError(f"{eks} has the tag {key}; remove that to go on").because("protected")
    if described["status"] in ("CREATING", "PENDING"):
        command = eks.command("wait", "cluster-active", "--name", eks.name)
        raise BlockedError(f"{eks} is still being created", f"Wait for that:  {command}", "EksCluster", eks.name)
    if not is_kept:
        _refuse_for(eks, owners.by_tags(eks, tags))


def refuse_if_in_a_stack(eks: Eks) -> list[str]:
    """Returns lines for `not_checked`."""
    try:
        _refuse_for(eks, owners.by_stack(eks))
    except DeniedError:
        return ["whether a stack owns the cluster: not allowed to cloudformation:DescribeStackResources"]
    return []


def _refuse_for(eks: Eks, owner: Owner | None) -> None:
    if owner:
        raise RefusedError(
            f"{eks} belongs to {owner.name}. Empty it with --keep-control-plane, and then delete it with {owner.way}"
        ).because("owned")
