"""What saves requests or memory must never give an older answer where a newer one counts."""

import pytest

from kube_teardown.errors import StoppedError
from kube_teardown.kube import shared_reads
from kube_teardown.kube.core import CONFIG_MAPS, GATEWAYS, INGRESSES, SNAPSHOTS, STATEFUL_SETS
from kube_teardown.kube.objects import Kind, Object
from kube_teardown.kube.shared_reads import SharedReads
from kube_teardown.kube.view import View
from kube_teardown.run_context import RunContext
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.planes import crds
from tests.support.waiting import eventually


def add(sandbox, name):
    sandbox.workload.create(new("v1", "ConfigMap", f"shop/{name}"))


def names(objects):
    return sorted(obj.name for obj in objects)


def test_one_discovery_serves_many_groups_and_is_not_believed_on_what_it_lacks(sandbox, api, faults):
    versions = [api.version(kind) for kind in (INGRESSES, GATEWAYS, SNAPSHOTS, STATEFUL_SETS)]
    assert (versions, faults.requests) == (["v1"] * 4, 3)

    crds.serve(sandbox.workload, [crds.minimal(crds.Crd("example.com", "v1", "Latecomer"))])
    assert api.version(Kind("Latecomer", "example.com", "latecomers", Object)) == "v1"


def test_a_renewed_view_lists_again_and_keeps_a_watch_that_is_current(sandbox, api, faults):
    add(sandbox, "a")
    (first := View()).list(api, CONFIG_MAPS, "shop")
    first.follow()
    eventually(lambda: faults.requests == 2)

    with first.renewed() as view:
        assert names(view.list(api, CONFIG_MAPS, "shop")) == ["a"]
        add(sandbox, "b")
        assert view.wait(30)
        assert (names(view.list(api, CONFIG_MAPS, "shop")), faults.requests) == (["a", "b"], 3)


def test_a_renewed_view_believes_its_list_over_a_watch_that_is_behind(sandbox, api):
    add(sandbox, "a")
    (first := View()).list(api, CONFIG_MAPS, "shop")
    add(sandbox, "b")

    with first.renewed() as view:
        assert names(view.list(api, CONFIG_MAPS, "shop")) == ["a", "b"]


def test_two_lists_share_an_object_only_while_it_is_unchanged(sandbox, api):
    add(sandbox, "a")
    add(sandbox, "b")
    earlier = api.list(CONFIG_MAPS, "shop")
    sandbox.workload.patch("ConfigMap", "shop/b", {"metadata": {"labels": {"new": "yes"}}})

    a, b = api.list(CONFIG_MAPS, "shop")

    assert (a is earlier[0], b.labels, earlier[1].labels) == (True, {"new": "yes"}, {})


def test_a_plan_gets_the_runs_first_answers_and_the_run_always_asks(sandbox, api, faults):
    SharedReads(api.ctx, (plan := api.under(RunContext())).ctx, lambda: True)
    add(sandbox, "a")

    def look(each):
        return names(each.list(CONFIG_MAPS, "shop")), bool(each.get(CONFIG_MAPS, "b", "shop"))

    assert look(api) == (["a"], False)
    add(sandbox, "b")
    assert (look(api), look(plan), faults.requests) == ((["a", "b"], True), (["a"], False), 4)
    assert plan.get(CONFIG_MAPS, "a", "shop").name == "a"


def test_a_plan_does_not_wait_for_what_is_too_much_to_keep(sandbox, api, faults, monkeypatch):
    monkeypatch.setattr(shared_reads, "MOST_BYTES", 10)
    reads = SharedReads(api.ctx, (plan := api.under(RunContext())).ctx, lambda: True)
    add(sandbox, "a")
    api.list(CONFIG_MAPS, "shop")
    api.get(CONFIG_MAPS, "a", "shop")

    reads.wait()

    assert (plan.get(CONFIG_MAPS, "a", "shop").name, faults.requests) == ("a", 3)


def test_a_plan_that_waits_can_be_stopped():
    reads = SharedReads(RunContext(), plan := RunContext(), lambda: True)
    plan.stop("the run is over")

    with pytest.raises(StoppedError):
        reads.wait()
