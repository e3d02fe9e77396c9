"""Partial lists, throttling, and operations that are slow or fail."""

import math

import pytest

from kube_teardown.clouds.azure import client
from kube_teardown.clouds.errors import InUseError, OutageError
from kube_teardown.errors import BlockedError, NoAnswerError, StoppedError, TeardownError, TransientError
from kube_teardown.run_context import Clock, RunContext, Waits
from kube_teardown.sandbox.clouds.azure import AzureSandbox
from kube_teardown.sandbox.clouds.rest import Answer
from tests.clouds.azure.story import LINKED, once_before


class Skipping(Clock):
    """Tells the real time, plus every pause, which it skips."""

    def __init__(self):
        self.pauses = []

    def now(self):
        return super().now() + sum(self.pauses)

    def wait(self, event, seconds):
        self.pauses.append(seconds)
        return event.is_set()


@pytest.fixture
def clock():
    return Skipping()


@pytest.fixture
def cloud(shop, clock):
    return shop.connect(ctx=RunContext(3600, clock=clock))


def error(status, code):
    return Answer(status, {"error": {"code": code, "message": "It cannot be done."}})


@pytest.mark.parametrize(
    "answer",
    [
        Answer(200, {}),
        Answer(200, {"value": [{"name": "data"}]}),
        Answer(200, b"<html>Sign in</html>"),
        Answer(404, b"<html>No such page</html>"),
        Answer(302, None, {"Location": "/elsewhere"}),
        error(404, "NotFound"),
        error(404, "InvalidResourceType"),
        error(409, "MissingSubscriptionRegistration"),
        error(500, "InternalServerError"),
    ],
)
def test_what_is_no_list_is_never_an_empty_one_and_no_provider_is_registered(azure, shop, cloud, answer):
    azure.faults.script(answer, "GET", "/disks$", times=math.inf)

    with pytest.raises((OutageError, BlockedError), match="disks"):
        shop.find(cloud)

    assert azure.writes() == []


@pytest.mark.parametrize("fault", ["denied", "down", "cut", error(404, "ResourceGroupNotFound")])
def test_a_list_that_breaks_off_is_not_taken_for_the_whole(azure, shop, cloud, fault):
    shop.disk("doomed_disks")
    azure.page_by(1)
    azure.faults.before_call.append(
        lambda call: "$skiptoken" in call.query and azure.faults.script(fault, path="/disks$")
    )

    with pytest.raises((OutageError, BlockedError), match="disks"):
        shop.find(cloud)


def test_a_next_page_is_not_asked_for_in_a_circle_nor_at_another_host(azure, shop):
    def leads_to(url):
        azure.faults.clear_scripts()
        azure.faults.script(Answer(200, {"value": [], "nextLink": f"{url}/disks"}), path="/disks$", times=math.inf)

    leads_to(azure.url)
    with pytest.raises(OutageError, match="circle"):
        shop.find()
    with AzureSandbox() as other:
        leads_to(other.url)
        with pytest.raises(BlockedError, match="another host"):
            shop.find()
        assert other.calls == []


def test_throttling_short_outages_and_lost_answers_are_waited_out(azure, shop, cloud):
    theirs, made = shop.neighbour().service("shop/web"), [shop.service("shop/web"), shop.service("shop/api", LINKED)]
    for method in ("GET", "PUT", "DELETE"):
        for fault in ("throttled", "down", "cut", "lost-answer"):
            azure.faults.script(fault, method, "/subscriptions/")

    shop.clean(cloud)

    assert {id for each in (theirs, *made) for id in each.parts} & azure.ids() == theirs.parts
    assert shop.destinations(theirs.security_rules[0]) == {theirs.ip}


@pytest.mark.parametrize("seconds", [3, 40])
def test_no_call_comes_sooner_than_retry_after(azure, shop, cloud, clock, seconds):
    disk, times = shop.disk("doomed_disks"), []
    azure.retry_after = seconds
    azure.faults.script("throttled", "DELETE", times=2)
    azure.faults.before_call.append(lambda call: call.method == "DELETE" and times.append(clock.now()))

    shop.clean(cloud)

    assert (disk in azure.ids(), len(times)) == (False, 3)
    assert min(times[1] - times[0], times[2] - times[1]) >= seconds


def test_a_retry_after_beyond_the_deadline_is_not_waited_for(azure, shop, cloud, clock):
    azure.retry_after, azure.faults.throttle_rate = 7200, 1

    with pytest.raises(TeardownError, match="throttl"):
        shop.find(cloud)

    assert sum(clock.pauses) < 3610


def test_a_resource_that_is_busy_with_another_operation_is_tried_again(azure, shop, cloud):
    shop.end_nodes()
    azure.operations.occupy(shop.network.route_table)
    azure.faults.after_call.append(lambda call: call.answer.status == 429 and azure.operations.finish())

    assert shop.clean(cloud) == {}
    assert (azure.writes()[0].answer.status, shop.machine.route in azure.ids()) == (429, False)


def test_a_slow_operation_is_named_and_followed_and_not_started_twice(azure, shop, cloud):
    shop.end_nodes()
    azure.operations.seconds = math.inf

    for _ in range(2):
        with pytest.raises(TransientError, match=r"still at work on \S+/routes/delete"):
            shop.find(cloud)[shop.machine.route].act()
    azure.operations.finish()

    assert (shop.clean(cloud), len(azure.writes())) == ({}, 1)


def test_what_azure_is_deleting_is_waited_for(azure, shop, cloud):
    disk = shop.disk("doomed_disks")
    azure.operations.seconds = math.inf
    with pytest.raises(TransientError):
        shop.find(cloud)[disk].act()

    found = shop.find()[disk]

    assert (found.outstanding, found.act, found.reason) == (True, None, "Azure is deleting it")


def test_an_operation_that_asks_for_a_long_pause_does_not_hold_the_step_silent(azure, shop, cloud, clock):
    disk = shop.disk("doomed_disks")
    azure.faults.script(Answer(200, {"status": "InProgress"}, {"Retry-After": "600"}), path="/operations/")

    with pytest.raises(TransientError, match="still at work"):
        shop.find(cloud)[disk].act()

    assert sum(clock.pauses) <= client.PATIENCE_SECONDS


def test_an_operation_that_fails_is_an_error_and_is_tried_again(azure, shop, cloud):
    disk = shop.disk("doomed_disks")
    azure.operations.fail(disk, "DiskIsBeingExported")

    with pytest.raises(BlockedError, match="DiskIsBeingExported"):
        shop.find(cloud)[disk].act()

    shop.clean(cloud)
    assert disk not in azure.ids()


def test_a_disk_that_is_attached_at_the_last_moment_is_in_use(azure, shop, cloud):
    disk = shop.disk("doomed_disks")
    once_before(azure, "DELETE", lambda: shop.network.attach(disk, shop.machine.id))

    with pytest.raises(InUseError, match="in use by"):
        shop.find(cloud)[disk].act()


def test_what_has_gone_meanwhile_counts_as_deleted(azure, shop, cloud):
    shop.service("shop/web")
    shop.disk("doomed_disks")
    shop.end_nodes()
    ready = [each.act for each in shop.find(cloud).values() if each.act]
    shop.resources.delete(shop.network.group)

    assert [act() for act in ready] == [None] * 3


@pytest.mark.parametrize("path", ["/token", "/disks", "/operations/"])
@pytest.mark.parametrize("error", [NoAnswerError, StoppedError])
def test_a_call_that_hangs_ends_with_the_run(azure, shop, clock, path, error):
    ctx = RunContext(60, waits=Waits(late_call=0.2, stopped_call=0.1), clock=clock)
    shop.disk("doomed_disks")
    azure.faults.script("hang", path=path)
    end = (lambda: ctx.stop("interrupted")) if error is StoppedError else (lambda: clock.pauses.append(70))
    azure.faults.before_call.append(lambda call: path in call.path and end())

    with pytest.raises(error):
        shop.clean(shop.connect(ctx=ctx))


def test_a_wait_lists_only_what_is_outstanding_and_ends_with_an_inventory(azure, shop, cloud):
    disk = shop.disk("doomed_disks")
    azure.operations.seconds = math.inf

    def look():
        before = len(azure.calls)
        found = shop.find(cloud, may_poll=True)
        return found, sorted(call.path.rpartition("/")[2] for call in azure.calls[before:] if call.action)

    first, whole = look()
    with pytest.raises(TransientError, match="still at work"):
        first[disk].act()
    waiting, polled = look()
    assert (waiting.having("outstanding"), polled) == (first.having("outstanding"), ["disks", "locks"])

    azure.operations.finish()
    done, calls = look()
    assert (done.having("outstanding"), calls) == (set(), sorted([*polled, *whole]))
