"""The `gcloud` commands that remedies print."""

import shlex

from kube_teardown.clouds.gcp import kinds, paths


def gcloud_command(id: str, verb: str, *flags: str) -> str:
    kind, (scope, _, where) = kinds.of(id), paths.place(id).partition("/")
    if where:
        flags += (f"--{scope.removesuffix('s')}={where}",)
    elif len(kind.places) > 1:
        flags += ("--global",)
    words = ("gcloud", "compute", *kind.command.split(), verb, paths.name(id))
    return shlex.join([*words, *flags, f"--project={paths.project(id)}"])


def delete(id: str) -> str:
    return gcloud_command(id, "delete")


def label(id: str, key: str, value: str) -> str:
    if kinds.of(id) in (kinds.DISK, kinds.INSTANCE):
        return gcloud_command(id, "add-labels", f"--labels={key}={value}")
    return gcloud_command(id, "update", f"--update-labels={key}={value}")


def unprotect(instance: str) -> str:
    return gcloud_command(instance, "update", "--no-deletion-protection")


def keep_disk(instance: str, device: str) -> str:
    return gcloud_command(instance, "set-disk-auto-delete", "--no-auto-delete", f"--device-name={device}")
