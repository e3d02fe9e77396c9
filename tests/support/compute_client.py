"""A plain client for the stand-in for Google's Compute API. It shares nothing with the product's."""

import json

import httpx
from google.oauth2 import service_account


def ask_for_token(key_text, scope="https://www.googleapis.com/auth/compute"):
    """Google's own library signs the request."""
    info = json.loads(key_text)
    credentials = service_account.Credentials.from_service_account_info(info, scopes=[scope])
    form = {
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "assertion": credentials._make_authorization_grant_assertion().decode(),
    }
    return httpx.post(info["token_uri"], data=form, trust_env=False)


def reason_of(response):
    return response.status_code, response.json()["error"]["errors"][0]["reason"]


class ComputeClient(httpx.Client):
    """Takes paths that begin with `projects/`."""

    def __init__(self, server, key):
        headers = {"Authorization": f"Bearer {server.access.token_for(key)}"}
        super().__init__(base_url=server.endpoint, headers=headers, trust_env=False, timeout=60)

    def outcome(self, response):
        """The Operation that a write returned, once `wait` has answered."""
        return self.post(f"{self.path_of(response)}/wait").raise_for_status().json()

    def path_of(self, response):
        return "projects/" + response.raise_for_status().json()["selfLink"].partition("/projects/")[2]

    def pages(self, path, **params):
        pages = [self.get(path, params=params).raise_for_status().json()]
        while token := pages[-1].get("nextPageToken"):
            pages.append(self.get(path, params=params | {"pageToken": token}).raise_for_status().json())
        return pages
