"""What a kind of target offers, and the way to the cluster that the user's kubeconfig names."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Kind
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.notes import Note
from kube_teardown.targets.stored_record import StoredRecord
from kube_teardown.targets.target import Target

Names = Iterable[tuple[str, str]]
"""Each is a namespace or a region, which may be empty, and a name."""


class TargetType(ABC):
    record_kinds: ClassVar[Mapping[Kind[Any], str]] = {}
    """The kinds of its records in a management cluster, each with the label selector of those that `serve` watches."""
    draft_kinds: ClassVar[tuple[Kind[Any], ...]] = ()
    """The kinds that `drafts` lists."""
    pins: ClassVar[tuple[Note, ...]] = ()
    """The notes that hold the UID of what one of its records was drafted for."""

    @abstractmethod
    def open(self, target: Target, options: Options, ctx: RunContext) -> Cluster:
        """Only reads. Raises NoSuchTargetError if there is no such cluster."""

    def open_to_release(self, target: Target, options: Options, ctx: RunContext) -> Cluster:
        """As `open`, without the refusals that are about deleting."""
        return self.open(target, options, ctx)

    def records(self, api: Api, labels: str = "") -> Iterable[StoredRecord[Any]]:
        """Its records in a management cluster, for `status`, `--selector` and sweeps."""
        return ()

    def drafts(self, api: Api) -> Iterable[StoredRecord[Any]]:
        """The records that a run would make, for the clusters that have none yet."""
        return ()

    def names(self, options: Options, ctx: RunContext, management: Callable[[], Api], typed: str | None) -> Names:
        """Its targets, for suggestions and completion. `typed` is what follows `TYPE/`, if the user wrote that."""
        kinds = (*self.record_kinds, *self.draft_kinds)
        return sorted({(obj.namespace, obj.name) for kind in kinds for obj in management().list(kind.metadata_only)})

    def after_loss(self, hints: kubeconfig.Hints, options: Options) -> str:
        """Says how a target of this type cleans up after a context whose cluster is gone. Empty if it cannot."""
        return ""


def connect(options: Options, ctx: RunContext | None = None, name: str | None = None) -> Api:
    """The management cluster, or the kubeconfig's context `name`."""
    name, ctx = name or options.context, ctx or RunContext()
    context = [shlex.quote(f"--context={name}")] if name else []
    kubectl = " ".join(["kubectl", *kubeconfig.flag(options.kubeconfig), *context])
    return Api(kubeconfig.from_files(options.kubeconfig, name, ctx), ctx, kubectl)
