"""A plain client of the stand-in Azure, for the tests of the stand-in itself."""

import ssl

import httpx


class Arm:
    def __init__(self, azure, principal=None):
        self.azure, self.principal = azure, principal or azure.principal
        trust = ssl.create_default_context(cafile=azure.authority)
        self.http = httpx.Client(base_url=azure.url, verify=trust, trust_env=False)
        self.token = self.sign_in().json()["access_token"]

    def sign_in(self, **changes):
        form = {
            "grant_type": "client_credentials",
            "client_id": self.principal.client_id,
            "client_secret": self.principal.secret,
            "scope": "https://management.azure.com/.default",
        }
        return self.http.post(f"/{self.principal.tenant_id}/oauth2/v2.0/token", data=form | changes)

    def __call__(self, method, path, body=None, **headers):
        """`path` is an id, or a link that the stand-in gave."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        url = path if "?" in path else f"{path}?api-version=2024-05-01"
        return self.http.request(method, url, json=body, headers=headers | {"Authorization": f"Bearer {self.token}"})

    def get(self, path):
        return self("GET", path).raise_for_status().json()


def refusal(answer):
    return answer.status_code, answer.json()["error"]["code"]


def without_etags(value):
    """A part has its parent's etag, which every write to a sibling changes."""
    if isinstance(value, dict):
        return {key: without_etags(each) for key, each in value.items() if key != "etag"}
    return [without_etags(each) for each in value] if isinstance(value, list) else value
