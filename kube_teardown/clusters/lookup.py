"""From what the user wrote to a record."""

import shlex
from typing import Any

from kube_teardown.clusters import cluster_api, context, kind, kubermatic, managed, notes
from kube_teardown.clusters.record import Record
from kube_teardown.clusters.target import Target
from kube_teardown.errors import BadInputError, NoSuchTargetError, RefusedError
from kube_teardown.kube import kubeconfig
from kube_teardown.kube.api import Api
from kube_teardown.kube.brake import Brake
from kube_teardown.kube.errors import ApiError
from kube_teardown.options import Options


def connect(options: Options, brake: Brake | None = None, name: str | None = None) -> Api:
    """The management cluster, or the context `name`."""
    name = name or options.context
    flags = {"--kubeconfig": options.kubeconfig, "--context": name}
    kubectl = " ".join(["kubectl", *(shlex.quote(f"{flag}={value}") for flag, value in flags.items() if value)])
    return Api(kubeconfig.from_files(options.kubeconfig, name), brake, kubectl)


def open_record(text: str, options: Options, brake: Brake | None = None) -> Record[Any]:
    target = Target.parse(text)
    record = _open(target, options, brake)
    # A run that was pinned to what a record was drafted for may find that record made.
    known = {record.subject.uid, *record.noted(notes.WORKLOAD_UID), *record.noted(cluster_api.CLUSTER_UID)}
    if options.uid and options.uid not in known:
        if not record.obj.uid:
            raise NoSuchTargetError(f"the teardown that this run was for is over, or {target} is now another cluster")
        raise RefusedError(f"{record.obj} was replaced by another of the same name, which is left alone")
    if options.aws and not ((cloud := record.spec.cloud) and cloud.aws == options.aws):
        raise BadInputError(
            f"the --aws-* options are not what {record.obj} says, and the record decides; "
            "leave them out, or `teardown release` a record of ours and begin again"
        )
    return record


def _open(target: Target, options: Options, brake: Brake | None) -> Record[Any]:
    if target.type == "context":
        return context.open_record(target, connect(options, brake, target.name), options.aws)
    if target.type == "kind":
        return kind.open_record(target, brake, options.aws)
    api = connect(options, brake)
    if target.type == "cluster-api":
        return cluster_api.open_record(target, api, options.aws)
    if target.type == "kubermatic":
        return kubermatic.open_record(target, api)
    return managed.open_record(target, api)


def all_records(api: Api, labels: str = "") -> list[Record[Any]]:
    try:
        return [*kubermatic.records(api, labels), *managed.records(api, labels)]
    except ApiError as error:
        if labels and error.status == 400:
            raise BadInputError(f"{labels!r} is not a label selector: {error}") from None
        raise
