"""The random clusters of tests/scenarios on Google Cloud and Azure. `make soak` runs more seeds."""

import os
import re
from itertools import product

import pytest

from kube_teardown.clouds import policy
from kube_teardown.tables import order
from tests.support.random_clusters.dice import draw
from tests.support.random_clusters.recipe import Recipe
from tests.support.random_clusters.story import Reporter, play
from tests.support.referee.verdict import Foul
from tests.support.seen import left

CLOUDS = ("gcp", "azure")
SEEDS = range(40)
SAMPLE = (1, 6, 11)


@pytest.mark.parametrize(("cloud", "seed"), [*product(CLOUDS, SEEDS if os.environ.get("SOAK") else SAMPLE)])
def test_what_is_kept_or_foreign_stays_and_the_rest_goes_as_reported(sandbox, cloud, seed):
    play(sandbox, seed, draw(seed, cloud))


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_last_run_names_a_kept_load_balancer_once_whether_or_not_cloud_lists_its_kind(sandbox, cloud):
    recipe = Recipe(
        other_cloud=cloud,
        parts={"Service shop/web": {}, "Ingress shop/site": {}},
        options={"keep_load_balancers": True},
        interruptions=[{"steps": [name for name in order.before("cloud") if name in order.with_finalizer()]}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    ingress = story.cluster.workload.get("Ingress", "shop/site")["status"]["loadBalancer"]["ingress"][0]["ip"]
    unseen = [line.partition(": ")[2] for line in story.reports[-1]["not_checked"] if "earlier run kept" in line]
    assert unseen == ([ingress] if cloud == "azure" else [])  # `cloud` does not list Application Gateways.


def play_with_a_retained_disk_and_a_neighbour(sandbox, cloud, meddle=lambda built: None):
    parts = {"Service shop/web": {}, "PersistentVolumeClaim shop/ledger": {"retain": True}}
    story = Reporter(sandbox, Recipe(other_cloud=cloud, parts=parts, neighbour="same-vpc"))
    story.after_step["cloud"].append(lambda run: meddle(story.built))
    story.play()


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_referee_sees_a_keep_policy_that_is_switched_off(sandbox, monkeypatch, cloud):
    monkeypatch.setattr(policy, "_meant_to_stay", lambda *_: None)

    with pytest.raises(Foul, match=r"lost disk .* is Retain"):
        play_with_a_retained_disk_and_a_neighbour(sandbox, cloud)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_referee_sees_the_loss_of_one_part_of_a_neighbours_load_balancer(sandbox, cloud):
    def delete_a_rule(built):
        theirs = built.neighbour.cloud
        (balancer,) = left(built.neighbour, "load-balancer")
        rule = next(id for id in theirs.parts(balancer) if re.search("/(firewalls|loadBalancingRules)/", id))
        (theirs.sandbox if cloud == "gcp" else theirs.sandbox.resources).delete(rule)

    with pytest.raises(Foul, match="changed the neighbour's"):
        play_with_a_retained_disk_and_a_neighbour(sandbox, cloud, delete_a_rule)
