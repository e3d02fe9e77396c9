import math
import threading

import pytest

from kube_teardown.errors import StoppedError
from kube_teardown.kube import api as api_module
from kube_teardown.kube.api import Api
from kube_teardown.kube.core import CONFIG_MAPS, GATEWAYS
from kube_teardown.kube.errors import UnavailableError, UnreachableError
from kube_teardown.kube.view import View
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.objects import new
from tests.support.clock import FakeClock
from tests.support.waiting import eventually


def add(sandbox, *names):
    for name in names:
        sandbox.workload.create(new("v1", "ConfigMap", f"shop/{name}", data={"secret": "hunter2"}))


def test_a_list_is_paged_and_starts_over_when_its_token_expires(sandbox, api, faults, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 2)
    add(sandbox, *"abcde")
    faults.script("410", "GET", "continue=")

    assert [obj.name for obj in api.list(CONFIG_MAPS, "shop")] == list("abcde")
    assert (faults.counts["410"], faults.requests) == (1, 5)


@pytest.mark.parametrize("fault", ["cut-watch", "410", "503", "drop"])
def test_a_view_misses_nothing_when_its_watch_fails(sandbox, api, faults, fault):
    add(sandbox, "a", "b")
    faults.script(fault, "GET", "watch=", times=2)
    with View() as view:
        view.list(api, CONFIG_MAPS, "shop")
        sandbox.workload.delete("ConfigMap", "shop/a")
        add(sandbox, "c")

        def names():
            view.wait(0.1)
            return {obj.name for obj in view.list(api, CONFIG_MAPS, "shop")}

        eventually(lambda: names() == {"b", "c"} and faults.counts[fault] == 2)
        add(sandbox, "d")
        eventually(lambda: names() == {"b", "c", "d"})
    eventually(lambda: not [thread for thread in threading.enumerate() if thread.name == "watch configmaps"])


def test_a_view_that_has_lost_its_server_says_so_and_gives_no_stale_answer(api, faults):
    api.ctx = RunContext(clock=FakeClock())
    with View() as view:
        view.list(api, CONFIG_MAPS, "shop")
        faults.refuse()
        assert view.wait(60)
        with pytest.raises(UnreachableError):
            view.list(api, CONFIG_MAPS, "shop")


def test_no_write_reaches_another_object_of_the_same_name(sandbox, api):
    add(sandbox, "a")
    old = api.get(CONFIG_MAPS, "a", "shop")
    sandbox.workload.delete("ConfigMap", "shop/a")
    add(sandbox, "a")
    before = sandbox.workload.get("ConfigMap", "shop/a")

    api.delete(old)
    assert api.patch(old, {"data": {"secret": "x"}}) is None
    assert api.edit(old, lambda _: {"data": {"secret": "x"}}) is None

    assert sandbox.workload.get("ConfigMap", "shop/a") == before


def test_an_edit_starts_over_from_what_another_has_written(sandbox, api):
    add(sandbox, "a")
    sandbox.workload.patch("ConfigMap", "shop/a", {"metadata": {"finalizers": ["a.io/ours"]}})
    stale = api.get(CONFIG_MAPS, "a", "shop")
    sandbox.workload.patch("ConfigMap", "shop/a", {"metadata": {"finalizers": ["a.io/ours", "a.io/theirs"]}})

    assert api.remove_finalizer(stale, "a.io/ours").finalizers == ("a.io/theirs",)


def test_a_write_that_names_no_version_is_sent_again_after_a_conflict(sandbox, api, faults):
    add(sandbox, "a")
    faults.script(409, "PATCH", times=2)
    applied = api.apply(CONFIG_MAPS, {"metadata": {"namespace": "shop", "name": "a", "labels": {"x": "1"}}})
    faults.script(409, "PATCH", times=2)

    assert api.patch(applied, {"metadata": {"labels": {"y": "2"}}}).labels == {"x": "1", "y": "2"}
    assert faults.counts["409"] == 4


def test_an_object_that_keeps_changing_is_given_up_on(sandbox, api, faults):
    add(sandbox, "a")
    api.ctx = RunContext(clock=FakeClock())
    faults.script(409, "PATCH", times=math.inf)

    with pytest.raises(UnavailableError, match=f"shop/a keeps changing under us at {api.transport.host}"):
        api.patch(api.get(CONFIG_MAPS, "a", "shop"), {"data": {"x": "1"}})
    assert faults.counts["409"] == api_module.CONFLICT_ATTEMPTS


def test_a_watch_ends_when_its_run_is_stopped(sandbox, api):
    with View() as view:
        view.list(api, CONFIG_MAPS, "shop")
        add(sandbox, "a")
        assert view.wait(20)

        api.ctx.stop("cancelled")

        assert view.wait(api_module.WATCH_SECONDS / 2)
        with pytest.raises(StoppedError):
            view.list(api, CONFIG_MAPS, "shop")


def test_a_throttled_request_waits_as_long_as_it_is_told(api, faults):
    api.ctx = RunContext(clock=FakeClock())
    faults.retry_after = 7
    faults.script("429", times=2)

    assert api.list(CONFIG_MAPS, "shop") == []
    assert api.ctx.clock.pauses == [7, 7]


def test_a_server_that_does_not_answer_in_time_is_asked_again(api, faults):
    faults.stall_seconds = 600
    faults.script("timeout")
    assert Api(api.transport, read_seconds=1).list(CONFIG_MAPS, "shop") == []
    assert faults.counts["timeout"] == 1


def test_a_kind_that_is_not_served_is_empty_and_one_that_fails_is_an_error(sandbox, api, faults):
    faults.script(404, "GET", "/gateways", times=math.inf)
    with pytest.raises(UnavailableError, match="registered, but cannot be listed"):
        api.list(GATEWAYS)
    sandbox.workload.unserve("Gateway")
    assert api.list(GATEWAYS) == []


def test_a_stopped_run_lets_no_write_through(sandbox, api):
    add(sandbox, "a")
    obj = api.get(CONFIG_MAPS, "a", "shop")
    api.ctx.stop("stop")
    with pytest.raises(StoppedError):
        api.delete(obj)
    assert sandbox.workload.get("ConfigMap", "shop/a")


def test_a_name_stays_a_name_in_a_path_and_in_a_selector(sandbox, api):
    add(sandbox, "a")
    assert api.get(CONFIG_MAPS, "a?watch=true", "shop") is None
    assert View().get(api, CONFIG_MAPS, "a,metadata.namespace=shop", "shop") is None
