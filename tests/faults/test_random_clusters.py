"""Random clusters under a referee. `make soak` runs every seed; `make faults`, a sample that has every feature."""

import os
import re
from pathlib import Path

import pytest

from kube_teardown.gate import last_look
from kube_teardown.keeping import storage
from kube_teardown.keeping.kept import Kept
from kube_teardown.keeping.owners import Owners
from kube_teardown.sandbox.objects import uid_of
from tests.support.random_clusters.dice import draw
from tests.support.random_clusters.features import features_of
from tests.support.random_clusters.recipe import Recipe
from tests.support.random_clusters.story import Reporter, play
from tests.support.referee import verdict

SEEDS = range(200)
SAMPLE = (10, 73, 86, 88, 106, 114)


@pytest.mark.parametrize("seed", SEEDS if os.environ.get("SOAK") else SAMPLE)
def test_what_is_kept_or_foreign_stays_and_the_rest_goes_as_reported(sandbox, seed):
    play(sandbox, seed, draw(seed))


def keeps_its_fence(seed):
    """Without one, a StatefulSet may make its claim again just after the plan, which is then rightly stale."""
    return not any(each.get("fence_down") or each.get("new_service") for each in draw(seed).interruptions)


@pytest.mark.parametrize("seed", [*filter(keeps_its_fence, SEEDS[::3])] if os.environ.get("SOAK") else [])
def test_a_plan_that_was_just_saved_is_never_stale(sandbox, seed, tmp_path):
    story = Reporter(sandbox, draw(seed), tmp_path / "plan.json")
    story.play()

    assert story.reports[-1]["outcome"] == "deleted"


def test_the_sample_has_every_feature_that_the_seeds_have():
    sampled, possible = (set().union(*(features_of(draw(seed)) for seed in seeds)) for seeds in (SAMPLE, SEEDS))

    assert sampled == possible


def test_most_seeds_begin_with_nothing_to_refuse():
    refusals = {"protect", "keep on what cannot be kept", "wrong cloud name", "twin"}

    assert sum(bool(refusals & features_of(draw(seed))) for seed in SEEDS) < len(SEEDS) / 2


def test_the_referee_imports_only_the_sandbox_and_itself():
    source = "\n".join(file.read_text() for file in Path(verdict.__file__).parent.glob("*.py"))
    imported = re.findall(r"^\s*(?:from|import) ((?:kube_teardown|tests|tasks|flows)\S*)", source, re.MULTILINE)

    assert imported
    assert all(name.startswith(("kube_teardown.sandbox", "tests.support.referee")) for name in imported), imported


def play_the_case_that_needs_every_safeguard(sandbox):
    recipe = Recipe(
        record="context",
        parts={
            "Service shop/web": {},
            "Ingress shop/front": {},
            "PersistentVolumeClaim shop/data": {},
            "PersistentVolume shop/old": {"disk_of": "shop/data", "policy": "Retain", "in_tree": True},
            "Pod shop/app": {"claims": ["data"], "ephemeral": True},
            "VolumeSnapshot shop/nightly": {"claim": "data"},
        },
        owners=[("Service shop/web", "Ingress shop/front")],
        signs=[
            ("Ingress shop/front", "keep", "annotations", "true"),
            ("PersistentVolumeClaim shop/app-scratch", "keep", "labels", "true"),
        ],
    )
    story = Reporter(sandbox, recipe)

    def delete_the_snapshot(run):
        story.referee.excuse(uid_of(sandbox.workload.get("VolumeSnapshot", "shop/nightly")))
        sandbox.workload.delete("VolumeSnapshot", "shop/nightly")

    story.after_step["nodes"].append(delete_the_snapshot)
    story.play()


def test_with_every_safeguard_on_the_referee_finds_no_foul(sandbox):
    play_the_case_that_needs_every_safeguard(sandbox)


@pytest.mark.parametrize(
    ("holder", "name", "broken", "foul"),
    [
        pytest.param(Owners, "taken_along", lambda *_: None, "lost Ingress shop/front", id="orphan"),
        pytest.param(Owners, "_is_beyond_us", lambda *_: False, "lost .* shop/app-scratch", id="owner-reference"),
        pytest.param(storage, "disk_key", lambda volume: volume.uid, "lost disk .* old is Retain", id="shared-disk"),
        pytest.param(last_look, "take", lambda *_: None, "called VolumeSnapshot shop/nightly kept", id="last-look"),
    ],
)
def test_the_referee_sees_a_safeguard_that_is_switched_off(sandbox, monkeypatch, holder, name, broken, foul):
    # A run that sees the Service terminating would take the Ingress's reference off, and save it by that road.
    is_beyond_us = Owners._is_beyond_us
    monkeypatch.setattr(Owners, "_is_beyond_us", lambda self, ref: ref.kind != "Service" and is_beyond_us(self, ref))
    monkeypatch.setattr(holder, name, broken)

    with pytest.raises(verdict.Foul, match=foul):
        play_the_case_that_needs_every_safeguard(sandbox)


def test_to_keep_everything_is_a_foul(sandbox, monkeypatch):
    monkeypatch.setattr(Kept, "keeps", lambda *_: True)
    monkeypatch.setattr(Kept, "_reason", lambda *_: "to be safe")

    with pytest.raises(verdict.Foul, match="left Service shop/web, which nothing keeps"):
        Reporter(sandbox, Recipe(record="context", parts={"Service shop/web": {}})).play()
