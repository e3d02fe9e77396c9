"""A stand-in for Azure Resource Manager and Microsoft Entra, over TLS on loopback."""

from kube_teardown.sandbox.clouds.azure.account import AzureAccount
from kube_teardown.sandbox.clouds.azure.errors import ArmError
from kube_teardown.sandbox.clouds.azure.sandbox import AzureSandbox

__all__ = ["ArmError", "AzureAccount", "AzureSandbox"]
