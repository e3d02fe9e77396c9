"""Where a deployment's runs find the management cluster.

It comes from the environment of `serve` or of the worker. As a deployment's default it would be lost whenever a
run gave `options` of its own, since Prefect replaces a parameter whole, and that run would use the current context.
"""

import os
from typing import TypeVar

from prefect.runtime import deployment

from kube_teardown.kube import kubeconfig
from kube_teardown.machines.options import MachineOptions
from kube_teardown.options import Options

AnyOptions = TypeVar("AnyOptions", Options, MachineOptions)
CONTEXT = "KUBE_TEARDOWN_CONTEXT"
ALLOW_EXEC = "KUBE_TEARDOWN_ALLOW_EXEC"


def export(options: Options) -> None:
    """Puts the management cluster's settings into the environment, for the runs that this process starts."""
    if options.kubeconfig or os.environ.get("KUBECONFIG"):
        os.environ["KUBECONFIG"] = kubeconfig.for_children(options.kubeconfig)
    os.environ[CONTEXT] = options.context or ""
    os.environ[ALLOW_EXEC] = os.pathsep.join(options.allow_exec)


def with_defaults(options: AnyOptions) -> AnyOptions:
    if not deployment.id:
        return options
    context = options.context or (None if options.kubeconfig else os.environ.get(CONTEXT) or None)
    allowed = [*options.allow_exec, *filter(None, os.environ.get(ALLOW_EXEC, "").split(os.pathsep))]
    return options.model_copy(update={"context": context, "allow_exec": allowed})
