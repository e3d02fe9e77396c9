"""What a file under `kinds/` declares about one kind of AWS resource."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from kube_teardown.clouds.aws import tags
from kube_teardown.clouds.aws.resources import AwsResource, AwsScope, Inventory
from kube_teardown.clouds.resources import Role

Json = dict[str, Any]
Filters = list[Json]
Command = list[str]
"""The arguments of an `aws` command for the user to run, without the region."""

VALUES_PER_FILTER = 200
CREATE_TAGS = ["ec2", "create-tags", "--resources"]


class Calls(Protocol):
    """Calls to any AWS service, spelled as in boto3. They end by the run's deadline, and raise only TeardownErrors."""

    def call(self, service: str, operation: str, **params: Any) -> Json: ...

    def pages(self, service: str, operation: str, key: str, **params: Any) -> Iterator[Json]:
        """Yields the items under `key`, from every page."""


class IdFilter(NamedTuple):
    prefix: str
    """How the kind's ids begin."""
    name: str
    """The EC2 filter that selects by id."""


class User(NamedTuple):
    """What keeps AWS from deleting a resource."""

    title: str
    remedy: str


class AwsKind(ABC):
    """A kind needs `name`, its IAM actions, `find` and `delete`. The rest has defaults."""

    name: str
    """The kind's name in reports."""
    read_actions: tuple[str, ...]
    """The IAM actions that a plan needs."""
    delete_actions: tuple[str, ...]
    tag_action = "ec2:CreateTags"
    """The IAM action of `tag`."""
    role = Role.OTHER
    id_filter: IdFilter | None = None
    """Needed where `find` uses its filters and the record or another resource may name one that has no tag."""
    name_tag: str | None = None
    """A tag that proves ownership when its value is the cluster's name, as `kubernetes.io/cluster/NAME=owned` does."""
    searched_tags: tuple[str, ...] = ()
    """More tag keys to list it by, under which it may be the cluster's without naming it."""
    machine_tag_values: tuple[str, ...] = ()
    """Values of `kubernetes.io/cluster/NAME` that prove ownership of what one of the cluster's machines names."""
    blocks_when_borrowed = False
    """Whether a resource is a blocker while something that is not the cluster's uses it. If not, it is kept."""

    @abstractmethod
    def find(self, aws: Calls, filters: Filters) -> Iterable[AwsResource]:
        """Lists the resources that pass these EC2 filters. A kind that cannot filter lists the whole region."""

    def read_again(self, aws: Calls, known: Collection[AwsResource], filters: Filters) -> Iterable[AwsResource]:
        """Lists at least those of `known` that exist. `filters` found them, and serve a kind that has no better way."""
        if not self.id_filter:
            return self.find(aws, filters)
        by_id = filters_for(self.id_filter.name, (resource.id for resource in known))
        return (resource for each in by_id for resource in self.find(aws, each))

    def find_users(self, aws: Calls, ours: Collection[AwsResource]) -> Iterable[AwsResource]:
        """Lists the resources of this kind that use one of `ours`, where `find` could miss them."""
        return ()

    def link(self, found: Inventory, cluster_name: str) -> Iterable[AwsResource]:
        """Yields new versions of resources in a finished inventory, with facts that take several resources to see.

        An empty `cluster_name` stands for any cluster.
        """
        return ()

    def is_proven(self, resource: AwsResource, scope: AwsScope) -> bool:
        """Whether something other than `kubernetes.io/cluster/NAME=owned` proves that it is the cluster's."""
        return self.name_tag is not None and resource.tags.get(self.name_tag) == scope.name

    def is_linked(self, resource: AwsResource, scope: AwsScope) -> bool:
        """Whether it belongs in the report though no tag names the cluster."""
        return False

    def why_unproven(self, resource: AwsResource, scope: AwsScope) -> str | None:
        """Says why `kubernetes.io/cluster/NAME=owned` is not enough to delete this resource."""
        return None

    def why_unmarked(self, resource: AwsResource, scope: AwsScope) -> str:
        """Says why a resource that has no proof at all is kept."""
        return "it has no ownership tag of this cluster"

    def is_made_by_controller(self, resource: AwsResource) -> bool:
        """Whether a load balancer's controller made it, and so deletes it with the load balancer."""
        return bool(tags.made_for(resource.tags))

    def is_made_by_cluster(self, resource: AwsResource) -> bool:
        """Whether something that ran in a cluster made it. Of a dead cluster, nothing else is deleted."""
        return self.is_made_by_controller(resource)

    def delete(self, aws: Calls, resource: AwsResource) -> None:
        """Deletes the resource. A GoneError counts as success."""
        raise NotImplementedError(f"a {self.name} is never deleted")

    def users(self, aws: Calls, resource: AwsResource) -> Iterable[User]:
        """Asks what uses it, once AWS has refused to delete it for that. It should yield each as it is found."""
        return ()

    def tag(self, aws: Calls, resource: AwsResource, key: str, value: str) -> None:
        """Asked only of load balancers and their parts, addresses and disks. A kind outside EC2 needs its own."""
        aws.call("ec2", "create_tags", Resources=[resource.id], Tags=[{"Key": key, "Value": value}])

    def unprotect_command(self, aws: Calls, resource: AwsResource) -> Command | None:
        """Asks AWS about deletion protection. Returns the command that switches it off, or None if it is off."""
        return None

    def delete_command(self, resource: AwsResource) -> Command:
        """Needed only for instances and load balancers, whose ownership a person may have to decide."""
        raise NotImplementedError

    def tag_command(self, resource: AwsResource) -> Command:
        """The same as `tag`. The caller adds `--tags`."""
        return [*CREATE_TAGS, resource.id]

    def keep_disk_command(self, resource: AwsResource, disk: str) -> Command:
        """Needed only for a kind that `takes` disks with it."""
        raise NotImplementedError


def aws_command(region: str, arguments: Command) -> str:
    return shlex.join(["aws", *arguments, "--region", region])


def filters_for(name: str, values: Iterable[str]) -> Iterator[Filters]:
    """Yields as many EC2 filters as it takes to ask for all the values, one for each call."""
    ordered = sorted(values)
    for start in range(0, len(ordered), VALUES_PER_FILTER):
        yield [{"Name": name, "Values": ordered[start : start + VALUES_PER_FILTER]}]
