import socket
import sys
import time
import traceback

import pytest

from kube_teardown.clouds import aws
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TransientError
from kube_teardown.spec import AwsSpec

SETTINGS = AwsSpec(region="eu-central-1", cluster_name="ci-1")


@pytest.fixture
def chain(account, monkeypatch):
    """A working key in boto3's usual chain."""
    key, secret = account.keys.issue()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    return key


@pytest.mark.parametrize(
    "action", ["ec2:DescribeVolumes", "ec2:DescribeSecurityGroupRules", "elasticloadbalancing:DescribeTags"]
)
def test_a_denied_list_is_a_blocker_and_never_an_empty_inventory(account, ours, connect, action):
    ours.leave_leftovers()
    account.faults.denied.add(action)
    with pytest.raises(BlockedError, match=action) as blocked:
        connect().find(Evidence())
    assert action in blocked.value.remedy


def test_a_denied_delete_names_the_action(account, ours, connect, clean):
    ours.create("instance", "node")
    account.faults.denied.add("ec2:Terminate*")
    with pytest.raises(BlockedError, match="ec2:TerminateInstances"):
        clean(connect())


def test_expired_keys_are_a_blocker_that_shows_no_secret(account, ours, connect, chain):
    token = ours.secret_access_key[::-1]
    cloud = connect({"sessionToken": token})
    account.keys.expire(ours.access_key_id)
    with pytest.raises(BlockedError, match="expired") as blocked:
        cloud.find(Evidence())
    shown = "".join(traceback.format_exception(blocked.value)) + repr(vars(cloud))
    assert ours.secret_access_key not in shown
    assert token not in shown


@pytest.mark.parametrize("secret", [{}, {"accessKeyId": "AKIA1"}, {"accessKeyId": "A\nB", "secretAccessKey": "s"}])
def test_a_secret_without_usable_keys_never_falls_back_to_the_chain(account, chain, secret):
    with pytest.raises(BlockedError, match="no usable"):
        aws.connect(SETTINGS, secret).find(Evidence())
    assert account.calls == []


def test_a_key_may_end_in_a_newline(ours, connect):
    assert connect({"accessKeyId": f"{ours.access_key_id}\n"}).locate(Evidence()) == ours.vpc_id


def test_with_no_secret_the_chain_is_used(account, chain):
    assert aws.connect(SETTINGS, None).find(Evidence()) == []
    assert {call.access_key_id for call in account.calls} == {chain}


def test_an_empty_chain_is_a_blocker(account):
    with pytest.raises(BlockedError, match="no usable AWS credentials"):
        aws.connect(SETTINGS, None).find(Evidence())


def test_throttling_only_slows_the_teardown(account, ours, connect, clean):
    leftovers = ours.leave_leftovers()
    account.faults.throttle_rate = 0.25
    clean(connect())
    assert leftovers.alive() == {}


def test_a_failing_aws_is_given_up_on_soon(account, connect):
    account.faults.down = True
    started = time.monotonic()
    with pytest.raises(TransientError, match="ServiceUnavailable"):
        connect().find(Evidence())
    assert time.monotonic() - started < 10


def test_an_endpoint_that_takes_no_connection_is_transient(connect, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(TransientError, match="did not answer sts:GetCallerIdentity"):
            connect().find(Evidence())


def test_a_role_does_all_the_work_and_is_renewed(account, ours, connect, clean):
    role = f"arn:aws:iam::{ours.account_id}:role/teardown"
    account.keys.trust(role, external_id="tenant-7", seconds=2)
    with pytest.raises(BlockedError, match="sts:AssumeRole"):
        connect(role_arn=role).find(Evidence())

    cloud = connect({"externalId": "tenant-7"}, role_arn=role)
    cloud.find(Evidence())
    ours.create("instance", "node")
    time.sleep(2)
    clean(cloud)

    assert ours.inventory() == []
    assert {call.action for call in account.calls if call.access_key_id == ours.access_key_id} == {"sts:AssumeRole"}


def test_another_account_is_refused_before_anything_is_listed(account, ours, connect):
    account.calls.clear()
    with pytest.raises(RefusedError, match=f"{ours.account_id}, not 000000000001"):
        connect(account_id="000000000001").locate(Evidence())
    assert [call.action for call in account.calls] == ["sts:GetCallerIdentity"]


def test_without_boto3_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(BadInputError, match=r"kube-teardown\[aws\]"):
        aws.connect(SETTINGS, None)
