"""A server's answer to `/apis`: its API groups, and since Kubernetes 1.27 their resources too."""

from pydantic import AliasChoices, AliasPath, Field

from kube_teardown.kube.objects import Model
from kube_teardown.kube.transport import JSON

ALL_AT_ONCE = (
    ",".join(
        f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
    )
    + f",{JSON}"
)


class _Resource(Model):
    """As either form of discovery describes it."""

    plural: str = Field(validation_alias=AliasChoices("resource", "name"))
    kind: str = Field("", validation_alias=AliasChoices("kind", AliasPath("responseKind", "kind")))
    verbs: tuple[str, ...] | None = None
    categories: tuple[str, ...] = ()


class Version(Model):
    version: str = ""
    resources: tuple[_Resource, ...] | None = None
    freshness: str = ""

    @property
    def stored(self) -> list[_Resource]:
        if self.freshness == "Stale" and not self.resources:
            return [_Resource.model_validate({"name": "*"})]
        verbs = {"list", "watch", "delete"}
        return [each for each in self.resources or () if "/" not in each.plural and verbs <= set(each.verbs or ())]


class Group(Model):
    name: str = Field(validation_alias=AliasChoices("name", AliasPath("metadata", "name")))
    versions: tuple[Version, ...] = ()


class Groups(Model):
    items: tuple[Group, ...] = ()
    groups: tuple[Group, ...] = ()
    """What a server before Kubernetes 1.27 answers in place of `items`. They come without their resources."""

    def versions(self) -> dict[tuple[str, str], list[str]]:
        """By group and plural, the versions that serve it. It leaves out a group that does not fully answer."""
        found: dict[tuple[str, str], list[str]] = {}
        for group in (each for each in self.items if all(version.freshness == "Current" for version in each.versions)):
            for version in group.versions:
                for resource in version.resources or ():
                    found.setdefault((group.name, resource.plural), []).append(version.version)
        return found
