"""Node groups, Fargate profiles and capabilities. EKS deletes no cluster that has any."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kube_teardown.clouds.aws.kind import Json
from kube_teardown.clouds.errors import DeniedError, GoneError
from kube_teardown.clouds.order import UNTAG
from kube_teardown.findings import Finding
from kube_teardown.systems.eks import owners
from kube_teardown.systems.eks.api import Eks
from kube_teardown.systems.eks.guards import sign_in


class PartKind(NamedTuple):
    title: str
    operation: str
    """What follows `describe_` and `delete_`."""
    key: str
    """Of one in an answer. With `Name` or `Arn` after it, of its name or its ARN."""
    listing: str
    list_key: str


NODE_GROUPS = PartKind("Nodegroup", "nodegroup", "nodegroup", "list_nodegroups", "nodegroups")
PROFILES = PartKind(
    "FargateProfile", "fargate_profile", "fargateProfile", "list_fargate_profiles", "fargateProfileNames"
)
CAPABILITIES = PartKind("Capability", "capability", "capability", "list_capabilities", "capabilities")
UNLISTED = "EKS capabilities, which would hold the cluster: not allowed to eks:ListCapabilities"


class Parts:
    """One look at them."""

    def __init__(self, eks: Eks):
        self._eks = eks
        self.not_checked: list[str] = []
        self.found = [(kind, part) for kind in (NODE_GROUPS, PROFILES) for part in self._described(kind)]
        try:
            self.found += [(CAPABILITIES, part) for part in self._described(CAPABILITIES)]
        except DeniedError:  # Which is also how a region answers that has none.
            self.not_checked.append(UNLISTED)

    def findings(self, check: Callable[[], object]) -> Iterator[Finding]:
        """`check` is called before each delete, and refuses if the cluster is no longer one to delete."""
        profiles = [part for kind, part in self.found if kind is PROFILES and not self._veto(part)[0]]
        # EKS deletes one profile at a time.
        first = min(profiles, key=lambda part: part["status"] != "DELETING", default=None)
        for kind, part in self.found:
            name, arn = part[f"{kind.key}Name"], part.get(f"{kind.key}Arn") or part.get("arn", "")
            finding = Finding(kind.title, name, "delete", external_id=arn, comes_and_goes=True)
            issues = "; ".join(map(_issue, part.get("health", {}).get("issues", ())))
            if part["status"] == "DELETING":
                finding.reason = "EKS is deleting it" + (f", and says: {issues}" if issues else "")
            elif (veto := self._veto(part))[0]:
                finding.veto, finding.remedy = veto
            elif kind is PROFILES and first and part is not first:
                finding.reason = f"it waits for FargateProfile {first['fargateProfileName']}"
            else:
                finding.act = partial(self._delete, kind, name, check)
            if part["status"] == "DELETE_FAILED":
                finding.problem = f"EKS could not delete it: {issues or 'it gives no cause'}"
                finding.remedy = finding.remedy or "Remove what that names. The delete is sent again by itself."
            yield finding

    def _described(self, kind: PartKind) -> Iterator[Json]:
        client, cluster = self._eks.client, self._eks.name
        with suppress(GoneError):
            for entry in list(client.pages("eks", kind.listing, kind.list_key, clusterName=cluster)):
                name = {f"{kind.key}Name": entry if isinstance(entry, str) else entry[f"{kind.key}Name"]}
                with suppress(GoneError):
                    yield client.call("eks", f"describe_{kind.operation}", clusterName=cluster, **name)[kind.key]

    def _veto(self, part: Json) -> tuple[str, str]:
        """The cause and the remedy."""
        if key := sign_in(part.get("tags", {})):
            return f"it has the tag {key}, and cannot outlast its cluster", UNTAG
        if owner := owners.by_tags(self._eks, part.get("tags", {})):
            return f"it belongs to {owner.name}", "Have that owner delete it first, or give --keep-control-plane."
        return "", ""

    def _delete(self, kind: PartKind, name: str, check: Callable[[], object]) -> None:
        check()
        with suppress(GoneError):
            named = {"clusterName": self._eks.name, f"{kind.key}Name": name}
            self._eks.client.call("eks", f"delete_{kind.operation}", **named)


def _issue(issue: Json) -> str:
    about = f" ({', '.join(ids)})" if (ids := issue.get("resourceIds")) else ""
    return f"{issue.get('code', '')}: {issue.get('message', '')}{about}"
