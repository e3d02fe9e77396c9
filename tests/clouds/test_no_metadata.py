"""No test and no demo asks a cloud's metadata service. Here a server on loopback stands in for all three."""

import json
import os
import subprocess
import sys

import pytest

from kube_teardown.sandbox.clouds import offline
from kube_teardown.sandbox.clouds.rest import Answer, RestServer
from tests.support.wrapping import ONLY_LOOPBACK, wrapped

SWITCHES = {
    "aws": ("AWS_EC2_METADATA_DISABLED", "true", "false"),
    "gcp": ("NO_GCE_CHECK", "true", "false"),
    "azure": ("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential", "prod"),
}
"""Each cloud's variable, with the value that stops the look-up and one that allows it."""
USERS = {
    "AWS_PROFILE": "theirs",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI": "theirs",
    "GOOGLE_APPLICATION_CREDENTIALS": "theirs",
    "GOOGLE_CLOUD_PROJECT": "theirs",
    "CLOUDSDK_CONFIG": "theirs",
    "GCE_METADATA_ROOT": "theirs",
    "AZURE_CLIENT_SECRET": "theirs",
    "AZURE_FEDERATED_TOKEN_FILE": "theirs",
    "IDENTITY_ENDPOINT": "theirs",
    "MSI_ENDPOINT": "theirs",
    **{name: "theirs" for name, _, _ in SWITCHES.values()},
}

NO_KEYS = dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"))
"""Takes away the sandbox's own, at which a search for credentials would end."""


class Metadata(RestServer):
    def action_of(self, call):
        return ""

    def answer(self, call):
        return Answer(400, {"error": "invalid_request", "error_description": "Identity not found"})


@pytest.fixture
def metadata():
    with Metadata() as server:
        yield server


def assert_is_sealed(env):
    assert {name: env[name] for name, _, _ in SWITCHES.values()} == {name: on for name, on, _ in SWITCHES.values()}
    for name in offline.metadata_at(""):
        assert env[name].removeprefix("http://").startswith("127.0.0.1:"), name
    assert "theirs" not in env.values()


def test_this_process_and_the_sandbox_have_every_look_up_switched_off(sandbox):
    assert_is_sealed(os.environ)
    assert_is_sealed(sandbox.env())


@pytest.mark.parametrize(
    "sealing",
    [
        "from tests.support.hermetic import seal; seal(pathlib.Path(sys.argv[1]))",
        "from kube_teardown.sandbox.demo import drop_users_settings; drop_users_settings()",
    ],
    ids=["tests", "demo"],
)
def test_a_users_own_settings_are_dropped(sealing, tmp_path, pytestconfig):
    code = f"import json, os, pathlib, sys; {sealing}; print(json.dumps(dict(os.environ)))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], env=os.environ | USERS, cwd=pytestconfig.rootpath
    )

    assert_is_sealed(json.loads(printed))


def test_a_sandbox_in_a_users_environment_empties_their_google_and_azure_settings(monkeypatch):
    theirs = {name: value for name, value in USERS.items() if not name.startswith("AWS_")}
    for name, value in theirs.items():
        monkeypatch.setenv(name, value)

    assert_is_sealed(theirs | offline.blanks() | offline.env())


@pytest.mark.parametrize("cloud", SWITCHES)
def test_the_service_is_asked_only_if_its_switch_is_off(sandbox, teardown, metadata, tmp_path, cloud):
    cluster = sandbox.cluster("ci-1", cloud=cloud)
    cluster.add_machines(1)
    here = offline.metadata_at(metadata.url.removeprefix("http://"))

    def plan(env):
        result = teardown.installed("plan", cluster.target, program=wrapped(tmp_path, ONLY_LOOPBACK), env=here | env)
        assert "left loopback" not in result.stderr
        return " ".join(blocker["reason"] for blocker in result.step("cloud")["blockers"])

    assert plan({}) == "", "with a Secret"
    cluster.patch_record({"spec": {"credentialsSecretRef": None}})
    assert plan(cluster.cloud.credentials_env()) == "", "with the user's credentials"
    assert "credentials" in plan(NO_KEYS)
    assert metadata.calls == []

    switch, _, off = SWITCHES[cloud]
    plan(NO_KEYS | {switch: off})
    assert metadata.calls
