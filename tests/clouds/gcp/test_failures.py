"""Partial lists, throttling, and operations that are slow or fail."""

import math

import pytest

from kube_teardown.clouds import gcp
from kube_teardown.clouds.errors import InUseError, OutageError
from kube_teardown.clouds.gcp import operations
from kube_teardown.errors import BlockedError, NoAnswerError, StoppedError, TeardownError, TransientError
from kube_teardown.run_context import RunContext, Waits
from kube_teardown.sandbox.clouds.rest import Answer
from kube_teardown.spec import GcpSpec
from tests.clouds.gcp.story import INTERNAL, deletes

DISKS = {"kind": "compute#diskAggregatedList"}


@pytest.mark.parametrize(
    "answer",
    [
        Answer(200, DISKS | {"unreachables": ["zones/europe-west1-b"]}),
        Answer(200, DISKS | {"items": {"zones/europe-west1-b": {"warning": {"code": "UNREACHABLE"}}}}),
        Answer(200, DISKS | {"warning": {"code": "PARTIAL_SUCCESS"}}),
        Answer(200, DISKS | {"items": {"zones/europe-west1-b": {"disks": [{"name": "data"}]}}}),
        Answer(200, {}),
        Answer(200, b"<html>Sign in</html>"),
        Answer(404, b"<html>No such page</html>"),
        Answer(302, None, {"Location": "/elsewhere"}),
    ],
)
def test_a_list_that_is_partial_or_no_list_is_never_an_empty_one(google, shop, answer):
    google.faults.script(answer, "GET", "aggregated/disks", times=math.inf)

    with pytest.raises((OutageError, BlockedError), match="disks"):
        shop.find()


def test_a_zone_that_is_down_holds_the_step(google, shop):
    google.listing.unreachable.add("zones/europe-west1-c")

    with pytest.raises(OutageError):
        shop.find()


def test_throttling_in_both_spellings_and_short_outages_are_waited_out(google, shop):
    made = shop.parts(shop.service("shop/web"))
    google.faults.throttle_rate = 0.3
    google.faults.script("cut", path="/token")
    google.faults.script("down", path="/compute/", times=3)
    google.faults.script("cut", path="/compute/", times=3)

    shop.clean()

    assert not made & google.ids()
    assert {403, 429, 503} <= {call.answer.status for call in google.calls if call.answer}


def test_a_delete_whose_answer_is_lost_is_repeated_under_its_request_id(google, shop):
    disk = shop.disk("doomed_disks")
    google.faults.script("lost-answer", "DELETE")

    shop.find()[disk].act()

    first, second = deletes(google)
    assert first.query["requestId"] == second.query["requestId"]
    assert disk not in google.ids()


def test_a_slow_operation_is_named_and_followed_and_its_error_is_seen(google, shop, monkeypatch):
    monkeypatch.setattr(operations, "PATIENCE_SECONDS", 0.2)
    disk, cloud = shop.disk("doomed_disks"), shop.connect()
    google.operations.seconds = math.inf
    delete = shop.find(cloud)[disk].act

    for _ in range(2):
        with pytest.raises(TransientError, match="still working on its operation operation-"):
            delete()
    assert len(deletes(google)) == 1

    shop.attach(disk, shop.instance)
    google.operations.finish()
    with pytest.raises(InUseError, match=shop.instance):
        delete()

    google.operations.seconds = 0
    shop.end_nodes()
    delete()
    assert disk not in google.ids()
    assert len({call.query["requestId"] for call in deletes(google)}) == 2


def test_an_operation_that_is_done_at_once_with_an_error_is_a_failure(google, shop):
    disk = shop.disk("doomed_disks")
    failed = {"errors": [{"code": "UNSUPPORTED_OPERATION", "message": "It is being replicated."}]}
    google.faults.script(Answer(200, {"kind": "compute#operation", "status": "DONE", "error": failed}), "DELETE")

    with pytest.raises(BlockedError, match="It is being replicated"):
        shop.find()[disk].act()


def test_what_has_gone_meanwhile_counts_as_deleted(google, shop):
    disk = shop.disk("doomed_disks")
    delete = shop.find()[disk].act
    google.delete(disk)

    delete()

    assert deletes(google)[0].answer.status == 404


@pytest.mark.parametrize(("path", "party"), [("/token", "request for credentials"), ("/disks", "Compute Engine")])
@pytest.mark.parametrize("error", [NoAnswerError, StoppedError])
def test_a_call_that_hangs_ends_with_the_run_and_names_its_party(google, shop, path, party, error):
    ctx = RunContext(1.5, waits=Waits(late_call=0.5, stopped_call=0.1))
    cloud = gcp.connect(GcpSpec(), shop.account.secret_data(), ctx)
    google.faults.script("hang", path=path)
    if error is StoppedError:
        google.faults.before_call.append(lambda call: call.path.endswith(path) and ctx.stop("interrupted"))

    with pytest.raises(TeardownError) as raised:
        shop.find(cloud)

    assert raised.type is error
    assert party in str(raised.value) or error is StoppedError


def test_a_list_whose_later_page_fails_is_not_cut_short(google, shop):
    shop.disk("doomed_disks")
    google.listing.page_size = 1

    def fail_from_now(call):
        if call.path.endswith("aggregated/disks"):
            google.faults.script("down", path="aggregated/disks", times=math.inf)

    google.faults.after_call.append(fail_from_now)

    with pytest.raises(OutageError, match="disks"):
        shop.find()
    assert any("pageToken" in call.query for call in google.calls if call.path.endswith("aggregated/disks"))


def test_members_that_cannot_be_read_hold_the_step(google, shop):
    shop.service("shop/api", INTERNAL)
    members = {"kind": "compute#instanceGroupsListInstances", "items": [{}]}
    google.faults.script(Answer(200, members), path="listInstances")

    with pytest.raises(OutageError, match=r"the instances in .* cannot be read"):
        shop.find()


def test_an_operation_that_never_ends_does_not_outlast_the_run(google, shop, monkeypatch):
    monkeypatch.setattr(operations, "PATIENCE_SECONDS", math.inf)
    disk, cloud = shop.disk("doomed_disks"), shop.connect(timeout=3)
    google.operations.seconds = math.inf

    with pytest.raises(TransientError, match="still working"):
        shop.find(cloud)[disk].act()


def test_a_wait_lists_only_what_is_outstanding_and_a_new_delete_takes_an_inventory(google, shop, monkeypatch):
    monkeypatch.setattr(operations, "PATIENCE_SECONDS", 0.05)
    rule, cloud = shop.service("shop/web"), shop.connect()
    shop.neighbour().service("shop/web")
    google.operations.seconds = math.inf

    def look():
        before = len(google.calls)
        return shop.find(cloud, may_poll=True), [call for call in google.calls[before:] if call.action]

    first, whole = look()
    for finding in (each for each in first.values() if each.act):
        with pytest.raises(TransientError, match="still working"):
            finding.act()
    waiting, polled = look()
    assert waiting.keys() == first.keys()
    assert all(call.query.get("filter", "").startswith("name eq") for call in polled)
    assert len(polled) == len({each.kind for each in first.values() if each.outstanding})

    google.operations.finish()
    freed, calls = look()
    assert (rule in freed, any(each.act for each in freed.values())) == (False, True)
    assert len([call for call in calls if "filter" not in call.query]) == len(whole)
