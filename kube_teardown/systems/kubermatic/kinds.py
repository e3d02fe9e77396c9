"""Kubermatic's kinds of machines. Of a providerSpec we keep only the provider, and whether it holds credentials."""

import re
from typing import Any

from pydantic import AliasPath, Field, model_validator

from kube_teardown.kube.objects import Kind, Model, Reference
from kube_teardown.machines.secrets import Sensitive

_CREDENTIAL = re.compile(
    r"(key|secret|token|password|kubeconfig|cloudconfig|serviceaccount|externalid|headers|proxyurl)$", re.IGNORECASE
)


class Provider(Model):
    cloud_provider: str = ""
    holds_keys: bool = False
    """Whether credentials stand in the spec itself, and not in a Secret or the controller's environment."""

    @model_validator(mode="before")
    @classmethod
    def _summarise(cls, value: Any) -> dict[str, object]:
        """The CRD has no schema for this, so it may be anything."""
        name = value.get("cloudProvider") if isinstance(value, dict) else ""
        return {"cloudProvider": name if isinstance(name, str) else "", "holdsKeys": _has_credential(value)}


def _has_credential(value: Any, is_credential: bool = False) -> bool:
    if isinstance(value, dict):
        settings = ((name, each) for name, each in value.items() if not name.endswith("Ref"))
        return any(_has_credential(each, is_credential or bool(_CREDENTIAL.search(name))) for name, each in settings)
    if isinstance(value, list):
        return any(_has_credential(each, is_credential) for each in value)
    return is_credential and isinstance(value, str) and bool(value)


class _Status(Model):
    node_ref: Reference | None = None
    error_reason: str | None = None
    error_message: str | None = Field(None, repr=False)


class KubermaticMachine(Sensitive):
    provider_id: str | None = Field(None, validation_alias=AliasPath("spec", "providerID"))
    provider: Provider = Field(default_factory=Provider, validation_alias=AliasPath("spec", "providerSpec", "value"))
    status: _Status = Field(default_factory=_Status)


class Owner(Sensitive):
    provider: Provider = Field(
        default_factory=Provider, validation_alias=AliasPath("spec", "template", "spec", "providerSpec", "value")
    )


_API = "cluster.k8s.io"
DEPLOYMENTS = Kind("MachineDeployment", _API, "machinedeployments", Owner, ("v1alpha1",))
SETS = Kind("MachineSet", _API, "machinesets", Owner, ("v1alpha1",))
MACHINES = Kind("Machine", _API, "machines", KubermaticMachine, ("v1alpha1",))
