"""The choices of one run: the command line's options, and the flow's parameters. Never a secret."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kube_teardown.form import with_plain_fields
from kube_teardown.spec import AwsSpec, AzureSpec, CloudSpec, Duration, GcpSpec, OneOf, is_unset
from kube_teardown.tables import order
from kube_teardown.tables.clouds import CLOUDS
from kube_teardown.text import LONGEST_REASON

StepName = Annotated[str, OneOf(order.names)]
Reason = Annotated[str, Field(max_length=LONGEST_REASON)]
AUTO = "auto"
CloudName = Annotated[str, OneOf(lambda: [AUTO, *CLOUDS])]
CLOUD_FLAGS = "--aws-*"
"""How messages name the options that say where in a cloud the cluster is."""
NO_CLOUD = "no option such as --cloud auto was given"
PLAN_LENGTH = 25 * 1024


class Options(BaseModel):
    """How to run. The defaults delete everything that is safe to delete."""

    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=with_plain_fields)

    timeout: Duration = Field("30m", description="Give up, and name the blockers, after this long: 90s, 10m, 1h30m.")
    step: StepName | None = Field(
        None, description="Run this step alone, in a teardown that has begun. Empty means all."
    )
    reason: Reason = Field("", description="Why it is deleted, for the report and the history. Write no secret.")
    keep_volumes: bool = Field(False, description="Keep every claim and disk. Later runs obey this too.")
    keep_load_balancers: bool = Field(False, description="Keep every load balancer. Later runs obey this too.")
    keep_control_plane: bool = Field(
        False, description="Leave an EKS cluster and its node groups to whoever made them. Later runs obey this too."
    )
    delete_orphan_disks: bool = Field(
        False, description="Also delete disks that have the cluster's tag, though no volume named them."
    )
    delete_retained: bool = Field(
        False, description="Also delete the Retain volumes that the cluster made, with their disks."
    )
    delete_external_resources: bool = Field(
        False, description="Also delete what operators own outside the cluster. Later runs obey this too."
    )
    strict: bool = Field(
        False, description="End as LeftOver (exit 5) if something that may bill stays, and nobody chose to keep it."
    )
    remove_finalizers: list[str] = Field(
        [], description="Take these finalizers off what blocks the teardown. What they guard may leak."
    )
    workload_gone: bool = Field(False, description="The API server is lost: skip the in-cluster steps.")
    defer_vetoes: bool = Field(
        False, description="Begin though a policy, webhook or hook may deny a later delete. It then blocks in its turn."
    )
    confirm_timeout: Duration = Field(
        "2m",
        description="How long to wait for a sign from a load balancer without a finalizer, or a late disk: 90s, 10m.",
    )
    ignore_not_found: bool = Field(False, description="A target that does not exist is no error.")
    allow_exec: list[str] = Field([], description="Commands that a kubeconfig from a Secret may run, such as aws.")
    aws: AwsSpec | None = Field(
        None,
        title="AWS",
        description="Also delete what the cluster leaves in AWS. A registered cluster has this in its record instead.",
    )
    gcp: GcpSpec | None = Field(
        None, title="Google Cloud", description="The same for a cluster in Google Cloud.", exclude_if=is_unset
    )
    azure: AzureSpec | None = Field(None, description="The same for a cluster in Azure.", exclude_if=is_unset)
    cloud: CloudName | None = Field(
        None, description="Find the cluster's cloud from its Nodes, and turn on the cloud step. A name refuses others."
    )
    cloud_expected: dict[str, str] = Field(
        {}, description="Refuse unless `cloud` finds these settings, such as accountId or region."
    )
    kubeconfig: str | None = Field(
        None, description="A kubeconfig's path on the machine that runs the flow. Empty means the service's own."
    )
    context: str | None = Field(None, description="The management cluster's context. Empty means the service's own.")
    uid: str | None = Field(
        None, title="UID", description="Refuse unless the record has this UID, so that a namesake is safe."
    )
    plan: str | None = Field(
        None, min_length=1, max_length=PLAN_LENGTH, description="Set by `delete --plan`. Leave it empty."
    )

    @model_validator(mode="after")
    def _expects_only_with_cloud(self) -> Self:
        if self.cloud_expected and not self.cloud:
            raise ValueError("cloud_expected needs cloud")
        if len(named := [name for name in CLOUDS if getattr(self, name)]) > 1:
            raise ValueError(f"a cluster is in one cloud, and {' and '.join(named)} are given")
        return self

    @property
    def named_cloud(self) -> CloudSpec | None:
        """The cloud that these options name, for a target whose record the run makes. With `cloud`, it is found."""
        return None if self.cloud else self._given_cloud

    @property
    def cloud_flags(self) -> str:
        """How messages name the options that say where the cluster is. Only AWS's are on the command line."""
        return next((name for name in CLOUDS if name != "aws" and getattr(self, name)), CLOUD_FLAGS)

    @property
    def given_settings(self) -> dict[str, str]:
        """What `cloud` must find, by the names in the spec."""
        whole = self._given_cloud.model_dump(by_alias=True, exclude_none=True) if self._given_cloud else {}
        return self.cloud_expected | {key: value for settings in whole.values() for key, value in settings.items()}

    @property
    def _given_cloud(self) -> CloudSpec | None:
        given = {name: settings for name in CLOUDS if (settings := getattr(self, name))}
        return CloudSpec(**given) if given else None

    def keeps(self, step: str) -> bool:
        """Whether `--keep-STEP` was given."""
        return bool(getattr(self, "keep_" + step.replace("-", "_"), False))
