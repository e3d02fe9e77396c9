import socket
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.credentials import RefreshableCredentials

from kube_teardown.clouds import aws
from kube_teardown.clouds.aws.credentials import client_for
from kube_teardown.clouds.protocol import Evidence
from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TransientError
from kube_teardown.run_context import Clock, RunContext
from kube_teardown.spec import AwsSpec

SETTINGS = AwsSpec(region="eu-central-1", cluster_name="ci-1")


class SkippingClock(Clock):
    """Skips each pause instead of sleeping through it."""

    time = 0

    def now(self):
        return self.time

    def wait(self, event, seconds):
        self.time += seconds


def test_a_denied_list_is_a_blocker_and_never_an_empty_inventory(account, ours, connect):
    ours.network.load_balancer(ours.owned)
    cloud = connect()
    for action in ("ec2:DescribeVolumes", "ec2:DescribeSecurityGroupRules", "elasticloadbalancing:DescribeTags"):
        account.faults.denied = {action}
        with pytest.raises(BlockedError, match=action) as blocked:
            cloud.find(Evidence())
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
        aws.connect(SETTINGS, secret, RunContext()).find(Evidence())
    assert account.calls == []


def test_a_key_may_end_in_a_newline(ours, connect):
    assert connect({"accessKeyId": f"{ours.access_key_id}\n"}).locate(Evidence()) == ours.vpc_id


def test_with_no_secret_the_chain_is_used(account, chain):
    assert aws.connect(SETTINGS, None, RunContext()).find(Evidence()) == []
    assert {call.access_key_id for call in account.calls} == {chain}


def test_an_empty_chain_is_a_blocker(account):
    with pytest.raises(BlockedError, match="no usable AWS credentials"):
        aws.connect(SETTINGS, None, RunContext()).find(Evidence())


@pytest.mark.parametrize("command", ["/no/such/program", "echo hunter2", "sh -c 'echo hunter2 >&2; exit 1'"])
def test_a_broken_credential_process_is_a_blocker_that_shows_none_of_its_output(account, aws_profile, command):
    aws_profile(f"credential_process = {command}")
    with pytest.raises(BlockedError, match="no usable AWS credentials") as blocked:
        aws.connect(SETTINGS, None, RunContext()).find(Evidence())
    assert "hunter2" not in "".join(traceback.format_exception(blocked.value))
    assert account.calls == []


def test_a_login_that_cannot_be_used_is_a_blocker_that_says_what_to_run(account, aws_profile):
    aws_profile("login_session = arn:aws:iam::123456789012:user/someone")
    with pytest.raises(BlockedError, match="no usable AWS credentials") as blocked:
        aws.connect(SETTINGS, None, RunContext()).find(Evidence())
    assert "`aws login`" in blocked.value.remedy


def test_threads_that_wait_for_a_role_share_one_refusal(account, ours):
    settings = SETTINGS.model_copy(update={"role_arn": f"arn:aws:iam::{ours.account_id}:role/untrusting"})
    secret = {"accessKeyId": ours.access_key_id, "secretAccessKey": ours.secret_access_key}
    client, together = client_for(settings, secret, RunContext()), threading.Barrier(8)
    account.calls.clear()
    account.faults.after_call.append(lambda call: time.sleep(0.3))

    def ask():
        together.wait()
        client.call("ec2", "describe_addresses")

    with ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(ask) for _ in range(8)]]

    assert all("denied sts:AssumeRole" in str(error) for error in errors)
    assert [call.action for call in account.calls] == ["sts:AssumeRole"]


def test_throttling_only_slows_the_teardown(account, ours, connect, clean):
    leftovers = ours.leave_leftovers()
    account.faults.throttle_rate = 0.25
    clean(connect(ctx=RunContext(clock=SkippingClock())))
    assert leftovers.alive() == {}


def test_a_failing_aws_is_tried_again_and_given_up_on_before_the_deadline(account, connect):
    account.faults.down, ctx = True, RunContext(10)
    account.calls.clear()
    with pytest.raises(TransientError, match="ServiceUnavailable"):
        connect(ctx=ctx).find(Evidence())
    assert (len(account.calls) > 1, ctx.is_late) == (True, False)


def test_an_endpoint_that_takes_no_connection_is_transient(connect, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(TransientError, match="did not answer sts:GetCallerIdentity"):
            connect(ctx=RunContext(0, clock=SkippingClock())).find(Evidence())


def test_a_role_does_all_the_work_and_is_renewed(account, ours, connect, clean, monkeypatch):
    role = f"arn:aws:iam::{ours.account_id}:role/teardown"
    account.keys.trust(role, external_id="tenant-7", seconds=3600)
    with pytest.raises(BlockedError, match="sts:AssumeRole"):
        connect(role_arn=role).find(Evidence())

    cloud = connect({"externalId": "tenant-7"}, role_arn=role)
    ours.create("instance", "node")
    cloud.find(Evidence())
    first = account.calls[-1].access_key_id
    # By botocore's clock, half of the session passes. The next is long enough for that clock.
    remaining = RefreshableCredentials._seconds_remaining
    monkeypatch.setattr(RefreshableCredentials, "_seconds_remaining", lambda keys: remaining(keys) - 1801)
    account.keys.trust(role, external_id="tenant-7", seconds=7200)
    account.keys.expire(first)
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
        aws.connect(SETTINGS, None, RunContext())
