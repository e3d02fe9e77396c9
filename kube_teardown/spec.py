"""What we need to know of a cluster: a ManagedCluster's spec, which other records are translated into."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from kube_teardown import durations, form, text
from kube_teardown.tables import systems

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
NAME = rf"^{LABEL}(\.{LABEL})*$"

Name = Annotated[str, Field(pattern=NAME, max_length=253)]
Namespace = Annotated[str, Field(pattern=rf"^{LABEL}$", max_length=63)]
Duration = Annotated[str, AfterValidator(durations.checked), form.DURATION]


@dataclass(frozen=True)
class OneOf:
    """Annotates a string whose values come from a table. It is like `Literal`, but reads the table at each use."""

    choices: Callable[[], list[str]]

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._checked, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {**handler(schema), "enum": self.choices()}

    def _checked(self, value: str) -> str:
        if value not in (choices := self.choices()):
            raise ValueError(f"Input should be {text.either(map(repr, choices))}")
        return value


class Strict(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


class SecretRef(Strict):
    namespace: Namespace
    name: Name

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class KubeconfigRef(SecretRef):
    key: str = Field("kubeconfig", pattern=r"^[-._a-zA-Z0-9]+$", description="Default: kubeconfig.")


class MachinesSpec(Strict):
    type: Annotated[str, OneOf(systems.machine_types)]
    namespace: Namespace | None = Field(None, description="Where the machines are, for the types that need it.")
    cluster_name: Name | None = Field(None, description="The system's name for the cluster. Default: metadata.name.")
    uid: Annotated[str, Field(min_length=1, max_length=128)] | None = Field(
        None, description="The UID of the machines' namespace or Cluster. It vouches for them where no Node can."
    )

    @model_validator(mode="after")
    def _has_namespace(self) -> Self:
        if systems.named(self.type).machines == "in a namespace" and not self.namespace:
            raise ValueError(f"machines of type {self.type} need a namespace")
        return self


def _in_a_form(title: str) -> ConfigDict:
    return ConfigDict(
        title=title,
        json_schema_extra=form.with_plain_fields,
        field_title_generator=lambda name, _: name.replace("_", " ").title(),
    )


class AwsSpec(Strict):
    """Where the cluster lives in AWS."""

    model_config = _in_a_form("A cluster in AWS")

    region: str = Field(pattern=r"^[a-z]{2,4}(-[a-z]+)+-[0-9]+$", description="Such as eu-central-1.")
    # No `*` or `?`: EC2's filters would read them as wildcards.
    cluster_name: str = Field(
        pattern=r"^[0-9A-Za-z][-._0-9A-Za-z]*$", max_length=100, description="The name in its ownership tags."
    )
    account_id: str | None = Field(None, pattern=r"^[0-9]{12}$", description="Refuse any other account.")
    vpc_id: str | None = Field(None, pattern=r"^vpc-[0-9a-f]+$", description="Default: that of its instances.")
    role_arn: str | None = Field(None, pattern=r"^arn:[-a-z]+:iam::[0-9]{12}:role/.+$", description="A role to assume.")

    def may_be(self, other: Self) -> bool:
        """Whether both may select the same cluster: they give one name, and no id tells them apart."""
        ids = (self.vpc_id, other.vpc_id), (self.account_id, other.account_id)
        is_apart = any(all(pair) and pair[0] != pair[1] for pair in ids)
        return (self.region, self.cluster_name) == (other.region, other.cluster_name) and not is_apart


# An older project's ID begins with its organisation's domain.
Project = Annotated[str, Field(pattern=r"^([a-z0-9][-.a-z0-9]*:)?[a-z][-a-z0-9]{4,28}[a-z0-9]$", max_length=128)]
ResourceGroup = Annotated[str, Field(pattern=r"^[-\w.()]*[-\w()]$", max_length=90)]


class GcpSpec(Strict):
    """Where the cluster lives in Google Cloud."""

    model_config = _in_a_form("A cluster in Google Cloud")

    project: Project | None = Field(None, description="The project's ID. Default: that of the credentials.")
    network_project: Project | None = Field(
        None, description="The host project of a Shared VPC. Default: that of its instances' network."
    )


class AzureSpec(Strict):
    """Where the cluster lives in Azure."""

    model_config = _in_a_form("A cluster in Azure")

    resource_group: ResourceGroup = Field(description="The group that holds its machines and load balancers.")
    subscription_id: str | None = Field(
        None,
        pattern=r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
        description="Default: that of the credentials' Secret.",
    )
    other_resource_groups: tuple[ResourceGroup, ...] = Field(
        (), max_length=20, description="More groups to look in, such as that of its security group."
    )


def is_unset(settings: object) -> bool:
    """Such a field is never written: a release that does not know it would refuse the record."""
    return settings is None


class CloudSpec(Strict):
    """One field for each entry in the table of clouds. Exactly one is set."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    aws: AwsSpec | None = Field(None, exclude_if=is_unset)
    gcp: GcpSpec | None = Field(None, exclude_if=is_unset)
    azure: AzureSpec | None = Field(None, exclude_if=is_unset)

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if sum(settings is not None for _, settings in self) != 1:
            raise ValueError(f"give exactly one of {text.either(type(self).model_fields)}")
        return self

    @property
    def cluster_names(self) -> set[str]:
        """Empty in a cloud where no name selects a cluster."""
        return {self.aws.cluster_name} if self.aws else set()

    def may_be(self, other: Self) -> bool:
        """Whether both may select the same cluster by its name."""
        return bool(self.aws and other.aws and self.aws.may_be(other.aws))


class ControlPlaneSpec(Strict):
    type: Annotated[str, OneOf(systems.control_plane_types)]
    namespace: Namespace | None = Field(None, description="Where the cluster's object is, for the types that need it.")
    name: Name | None = Field(None, description="That object's name. Default: metadata.name.")

    @model_validator(mode="after")
    def _has_namespace(self) -> Self:
        if not systems.named(self.type).whole_clusters and (self.namespace or self.name):
            raise ValueError(f"a control plane of type {self.type} takes no namespace or name")
        if systems.named(self.type).whole_clusters and not self.namespace:
            raise ValueError(f"a control plane of type {self.type} needs a namespace")
        return self


class ClusterSpec(Strict):
    kubeconfig_secret_ref: KubeconfigRef | None = Field(
        None, description="The Secret that holds the cluster's kubeconfig."
    )
    """None where the target reaches its workload in another way, or has none."""
    machines: MachinesSpec | None = Field(None, description="The system that makes the cluster's machines.")
    cloud: CloudSpec | None = Field(None, description="Where to look for what the cluster's controllers left.")
    credentials_secret_ref: SecretRef | None = Field(None, description="The Secret that holds the cloud's keys.")
    delete_credentials: bool = Field(
        False, description="Delete that Secret at the end. Default: false, since it is often shared."
    )
    delete_retained: bool = Field(
        False, description="Also delete the Retain volumes that the cluster made, with their disks. Default: false."
    )
    delete_external_resources: bool = Field(
        False, description="Also delete what operators own outside the cluster, such as databases. Default: false."
    )
    control_plane: ControlPlaneSpec | None = Field(None, description="The system that deletes the control plane.")
    ttl: Duration | None = Field(
        None, description="A sweep deletes the cluster this long after this object was created, such as 8h."
    )

    @property
    def host(self) -> str:
        """The system that issues the kubeconfig and deletes the machines and the infrastructure itself, if any does."""
        plane = self.control_plane
        return plane.type if plane and systems.named(plane.type).whole_clusters else ""

    @property
    def service(self) -> str:
        """The cloud's own service that runs the control plane, if one does."""
        plane = self.control_plane
        return plane.type if plane and systems.named(plane.type).is_a_clouds else ""
