"""Who we are in Azure: the service principal in the record's Secret, or else whatever azure-identity finds."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from azure.core.credentials import TokenCredential
from azure.identity import ClientSecretCredential, DefaultAzureCredential

from kube_teardown.errors import BadInputError, BlockedError, RefusedError
from kube_teardown.spec import AzureSpec

KEYS = {
    "tenantID": r"[-.0-9A-Za-z]+",
    "subscriptionID": r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "clientID": r"[!-~]+",
    "clientSecret": r"[ -~]+",
}
TIME_OUTS = {"connection_timeout": 4, "read_timeout": 20}


def credential(secret: Mapping[str, str] | None) -> TokenCredential:
    """Makes no call. The chain is used only if `secret` is None, so a bad Secret never falls back to other keys."""
    _silence_libraries()
    # The library would ask Microsoft's public cloud about any other authority, and retry past the run's deadline.
    is_custom = bool(os.environ.get("AZURE_AUTHORITY_HOST"))
    settings: dict[str, Any] = {"disable_instance_discovery": is_custom, "retry_total": 0, **TIME_OUTS}
    try:
        if secret is None:
            return DefaultAzureCredential(**settings)
        tenant, client, key = (_value(secret, key) for key in ("tenantID", "clientID", "clientSecret"))
        return ClientSecretCredential(tenant, client, key, **settings)
    except (ValueError, OSError) as error:
        raise BadInputError(
            f"azure-identity cannot use its settings ({type(error).__name__}). Check the AZURE_* variables: "
            "AZURE_AUTHORITY_HOST must be a host or an https URL, and AZURE_TOKEN_CREDENTIALS a credential's name."
        ) from None


def subscription(settings: AzureSpec, secret: Mapping[str, str] | None) -> str:
    named = (settings.subscription_id or "").lower()
    if secret is None and not named:
        raise BadInputError("spec.cloud.azure needs a subscriptionId, since the record names no credentials Secret")
    if secret is None or (named and "subscriptionID" not in secret):
        return named
    stored = _value(secret, "subscriptionID").lower()
    if named not in ("", stored):
        raise RefusedError(f"The Azure credentials are for the subscription {stored}, not {named}.")
    return stored


def _value(secret: Mapping[str, str], key: str) -> str:
    value = secret.get(key, "").strip()  # A Secret made with `echo | base64` ends in a newline.
    if not re.fullmatch(KEYS[key], value):
        raise BlockedError(
            f"The credentials Secret has no usable {key}, and no other credentials are tried.",
            f"Put the cluster's {', '.join(KEYS)} into the Secret.",
        )
    return value


def _silence_libraries() -> None:
    """They log each failure with the answer's text, which may quote the request."""
    for logger in map(logging.getLogger, ("azure.identity", "msal")):
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())
