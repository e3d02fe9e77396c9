"""The settings that keep the clouds' libraries away from the user's accounts, and from every metadata service."""

import os

from kube_teardown.sandbox.host.processes import LOOPBACK

NOWHERE = f"{LOOPBACK}:9"
"""Where a call ends up that nobody pointed at a stand-in."""

GOOGLE_AND_AZURE = (
    *("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_", "GCP_", "NO_GCE_", "APPENGINE_"),
    *("AZURE_", "ARM_", "MSI_", "IDENTITY_", "IMDS_", "MSAL_"),
)
USERS_SETTINGS = ("AWS_", "BOTO_", *GOOGLE_AND_AZURE)
"""How the names begin of the variables that hold a user's accounts, credentials and endpoints."""

METADATA_SWITCHES = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",  # google-auth reads it when it is imported.
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
}


def metadata_at(host: str) -> dict[str, str]:
    """Tells every cloud's library that its metadata service is there."""
    return {
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{host}",
        "GCE_METADATA_HOST": host,
        "GCE_METADATA_IP": host,
        "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{host}",
    }


def env() -> dict[str, str]:
    return {
        **METADATA_SWITCHES,
        **metadata_at(NOWHERE),  # For a library that ignores its switch.
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "CLOUDSDK_CONFIG": os.devnull,
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"http://{NOWHERE}/compute/v1/",
        "AZURE_CONFIG_DIR": os.devnull,
        "AZURE_AUTHORITY_HOST": f"https://{NOWHERE}",
        "AZURE_RESOURCE_MANAGER_URL": f"https://{NOWHERE}",
    }


def blanks() -> dict[str, str]:
    """Empties the user's other Google and Azure settings, for a caller that can only add to an environment."""
    return {name: "" for name in os.environ.keys() - env().keys() if name.startswith(GOOGLE_AND_AZURE)}
