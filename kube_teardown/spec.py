"""What we need to know of a cluster: a ManagedCluster's spec, which other records are translated into."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from kube_teardown import durations

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
NAME = rf"^{LABEL}(\.{LABEL})*$"

Name = Annotated[str, Field(pattern=NAME, max_length=253)]
Namespace = Annotated[str, Field(pattern=rf"^{LABEL}$", max_length=63)]
Duration = Annotated[str, AfterValidator(durations.checked)]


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
    key: Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$")] = "kubeconfig"


class MachinesSpec(Strict):
    type: Literal["gardener", "tke", "cluster-api", "karpenter", "kubermatic"]
    namespace: Namespace | None = None
    cluster_name: Name | None = None
    uid: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    """That of the machines' namespace (Gardener) or Cluster. It vouches for them where no Node can."""

    @model_validator(mode="after")
    def _has_namespace(self) -> Self:
        if self.type in ("gardener", "cluster-api") and not self.namespace:
            raise ValueError(f"machines of type {self.type} need a namespace")
        return self


class AwsSpec(Strict):
    """Where the cluster lives in AWS."""

    region: str = Field(pattern=r"^[a-z]{2,4}(-[a-z]+)+-[0-9]+$", description="Such as eu-central-1.")
    # No `*` or `?`: EC2's filters would read them as wildcards.
    cluster_name: str = Field(
        pattern=r"^[0-9A-Za-z][-._0-9A-Za-z]*$", max_length=100, description="The name in its ownership tags."
    )
    account_id: str | None = Field(None, pattern=r"^[0-9]{12}$", description="Refuse any other account.")
    vpc_id: str | None = Field(None, pattern=r"^vpc-[0-9a-f]+$", description="Default: that of its instances.")
    role_arn: str | None = Field(None, pattern=r"^arn:[-a-z]+:iam::[0-9]{12}:role/.+$", description="A role to assume.")


class CloudSpec(Strict):
    """One field for each folder under `clouds/`."""

    aws: AwsSpec


class ControlPlaneSpec(Strict):
    type: Literal["cluster-api", "kind"]


class ClusterSpec(Strict):
    kubeconfig_secret_ref: KubeconfigRef | None = None
    """None only where the record lives in the workload cluster itself."""
    machines: MachinesSpec | None = None
    cloud: CloudSpec | None = None
    credentials_secret_ref: SecretRef | None = None
    delete_credentials: bool = False
    control_plane: ControlPlaneSpec | None = None
    ttl: Duration | None = None
