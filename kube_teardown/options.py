"""The choices of one run: the command line's options, and the flow's parameters. Never a secret."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from kube_teardown.spec import AwsSpec, CloudSpec, Duration, OneOf
from kube_teardown.tables import order
from kube_teardown.tables.clouds import CLOUDS

StepName = Annotated[str, OneOf(order.names)]
CLOUD_FLAGS = "--aws-*"
"""How messages name the options that turn on the cloud step."""


class Options(BaseModel):
    """How to run. The defaults delete everything that is safe to delete."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    timeout: Duration = Field("30m", description="Give up, and name the blockers, after this long.")
    step: StepName | None = Field(None, description="Run this step alone, in a teardown that has begun.")
    keep_volumes: bool = Field(False, description="Keep every claim and disk. Later runs obey this too.")
    keep_load_balancers: bool = Field(False, description="Keep every load balancer. Later runs obey this too.")
    keep_control_plane: bool = Field(
        False, description="Leave an EKS cluster and its node groups to whoever made them. Later runs obey this too."
    )
    delete_orphan_disks: bool = Field(False, description="Also delete tagged disks that no volume named.")
    delete_retained: bool = Field(False, description="Also delete the Retain volumes that the cluster made, and disks.")
    delete_external_resources: bool = Field(
        False, description="Also delete what operators own outside the cluster. Later runs obey this too."
    )
    strict: bool = Field(False, description="End with exit 5 if something is left that nobody chose to keep.")
    remove_finalizers: list[str] = Field(
        [], description="Take these finalizers off what blocks the teardown. What they guard may leak."
    )
    workload_gone: bool = Field(False, description="The API server is lost: skip the in-cluster steps.")
    defer_vetoes: bool = Field(
        False, description="Begin though a policy, webhook or hook may deny a later delete. It then blocks in its turn."
    )
    confirm_timeout: Duration = Field(
        "2m",
        description="How long to wait for a sign from a load balancer without a finalizer, or a late disk.",
    )
    ignore_not_found: bool = Field(False, description="A target that does not exist is no error.")
    allow_exec: list[str] = Field([], description="Commands that a kubeconfig from a Secret may run.")
    aws: AwsSpec | None = Field(None, title="AWS", description="Turns on the cloud step, if the run makes the record.")
    kubeconfig: str | None = Field(None, description="A path on the machine that runs the flow.")
    context: str | None = Field(None, description="The management cluster's context in the kubeconfig.")
    uid: str | None = Field(None, description="Refuse unless the record has this UID.")

    @property
    def named_cloud(self) -> CloudSpec | None:
        """The cloud that these options name, for a target whose record the run makes."""
        given = {name: settings for name in CLOUDS if (settings := getattr(self, name, None))}
        return CloudSpec(**given) if given else None

    def keeps(self, step: str) -> bool:
        """Whether `--keep-STEP` was given."""
        return bool(getattr(self, "keep_" + step.replace("-", "_"), False))
