"""OpenShift's image registry and credentials requests, with the fields that we read."""

from typing import Any

from pydantic import Field

from kube_teardown.kube.core import Status
from kube_teardown.kube.objects import Kind, Model, Object, Reference

REGISTRY_NAMESPACE = "openshift-image-registry"
REGISTRY_FINALIZER = "imageregistry.operator.openshift.io/finalizer"
DEPROVISION = "cloudcredential.openshift.io/deprovision"
DEFAULT_CLAIM = "image-registry-storage"


class _ClaimName(Model):
    claim: str = ""


class _Storage(Model):
    management_state: str = ""
    pvc: _ClaimName | None = None


class _Spec(Model):
    management_state: str = ""
    storage: _Storage = Field(default_factory=_Storage)


class _Status(Status):
    storage: dict[str, Any] | None = None


class RegistryConfig(Object):
    spec: _Spec = Field(default_factory=_Spec)
    status: _Status = Field(default_factory=_Status)

    @property
    def leaves_storage(self) -> bool:
        return self.spec.storage.management_state == "Unmanaged"

    @property
    def removed(self) -> bool:
        """The operator says Removed even when it failed to remove the storage, so look at that too."""
        storage = set(self.status.storage or ()) - {"managementState"}
        return self.status.condition("Progressing").reason == "Removed" and (self.leaves_storage or not storage)

    @property
    def claim(self) -> tuple[str, str] | None:
        """The namespace and name of the claim that holds the images, where no bucket does."""
        pvc = self.spec.storage.pvc
        return (REGISTRY_NAMESPACE, pvc.claim or DEFAULT_CLAIM) if pvc else None


class _RequestSpec(Model):
    secret_ref: Reference = Field(default_factory=Reference)


class _Minted(Model):
    """What the operator made for a request. Each cloud has one of these."""

    user: str = ""
    service_account: str = Field("", alias="serviceAccountID")
    service_principal: str = Field("", alias="name")


class _RequestStatus(Status):
    provider_status: _Minted | None = None


class CredentialsRequest(Object):
    spec: _RequestSpec = Field(default_factory=_RequestSpec)
    status: _RequestStatus = Field(default_factory=_RequestStatus)

    @property
    def minted(self) -> _Minted:
        return self.status.provider_status or _Minted()

    @property
    def is_for_another_cloud(self) -> bool:
        return self.status.condition("Ignored").status == "True"


class _Settings(Model):
    credentials_mode: str = ""
    service_account_issuer: str = ""


class ClusterSettings(Object):
    spec: _Settings = Field(default_factory=_Settings)


REGISTRY_CONFIGS = Kind("Config", "imageregistry.operator.openshift.io", "configs", RegistryConfig)
CREDENTIALS_REQUESTS = Kind(
    "CredentialsRequest", "cloudcredential.openshift.io", "credentialsrequests", CredentialsRequest
)
CLOUD_CREDENTIALS = Kind("CloudCredential", "operator.openshift.io", "cloudcredentials", ClusterSettings)
AUTHENTICATIONS = Kind("Authentication", "config.openshift.io", "authentications", ClusterSettings)
