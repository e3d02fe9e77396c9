import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from kube_teardown.clouds import aws
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import TransientError
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.clouds.aws import AwsSandbox
from kube_teardown.spec import AwsSpec


@pytest.fixture(scope="session")
def aws_server():
    with AwsSandbox() as server:
        yield server


@pytest.fixture
def account(aws_server, monkeypatch):
    """An empty account, and an environment in which boto3 can reach nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (aws_server.env() | {"BOTO_CONFIG": os.devnull, "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    aws_server.reset()
    return aws_server


@pytest.fixture
def aws_profile(account, monkeypatch, tmp_path):
    """Writes the default profile of boto3's usual chain."""

    def write(setting):
        (tmp_path / "config").write_text(f"[default]\n{setting}\n")
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))

    return write


@pytest.fixture
def ours(account):
    return account.cloud("ci-1")


@pytest.fixture
def connect(ours):
    """Connects with the cluster's own key, and names its VPC unless told otherwise."""

    def connect(secret=None, ctx=None, **settings):
        spec = AwsSpec(**{"region": ours.region, "cluster_name": "ci-1", "vpc_id": ours.vpc_id} | settings)
        keys = {"accessKeyId": ours.access_key_id, "secretAccessKey": ours.secret_access_key}
        return aws.connect(spec, keys | (secret or {}), ctx or RunContext())

    return connect


@pytest.fixture
def clean():
    """Stands in for the gate. Returns the last findings by name, once all that is left is kept or blocked."""

    def attempt(finding):
        with suppress(TransientError):
            finding.act()

    def clean(cloud, **evidence):
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            findings = cloud.find(Evidence(may_poll=True, **evidence))
            ready = [finding for finding in findings if finding.act]
            blocked = any(finding.problem for finding in findings)
            if not ready and (blocked or not any(finding.outstanding for finding in findings)):
                return {finding.name: finding for finding in findings}
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(attempt, ready))
        pytest.fail(f"still there: {[(str(f), f.reason) for f in findings if f.outstanding]}")

    return clean


@pytest.fixture
def chain(account, monkeypatch):
    """A working key in boto3's usual chain."""
    key, secret = account.keys.issue()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    return key
