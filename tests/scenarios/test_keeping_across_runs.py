"""What one run keeps, a later run keeps too, whatever the first has finished or cut meanwhile."""

from tests.support.random_clusters.recipe import EXTERNAL, RETAINED, Recipe
from tests.support.random_clusters.story import Reporter


def test_a_kept_claim_outlasts_an_owner_that_goes_after_its_own_step_is_done(sandbox):
    recipe = Recipe(
        parts={"Ingress shop/front": {}, "ConfigMap shop/between": {}, "PersistentVolumeClaim shop/data": {}},
        owners=[
            ("Ingress shop/front", "ConfigMap shop/between"),
            ("ConfigMap shop/between", "PersistentVolumeClaim shop/data"),
        ],
        options={"keep_volumes": True},
        interruptions=[{"steps": ["volumes"]}],
    )

    Reporter(sandbox, recipe).play()

    assert sandbox.workload.get("PersistentVolumeClaim", "shop/data")
    assert not sandbox.workload.get("Ingress", "shop/front")


def test_an_operators_object_stays_kept_when_both_ways_to_it_are_cut(sandbox):
    recipe = Recipe(
        parts={"PersistentVolumeClaim blog/data": {}, "Pod shop/app": {"ephemeral": True}, "Queue shop/jobs": {}},
        owners=[
            ("Node 0", "PersistentVolume blog/data"),
            ("PersistentVolume blog/data", "Queue shop/jobs"),
            ("Queue shop/jobs", "Pod shop/app"),
        ],
        signs=[
            ("PersistentVolume blog/data", "keep", "annotations", "true"),
            ("PersistentVolume shop/app-scratch", "keep", "annotations", "true"),
        ],
        later_options={EXTERNAL: True},
        interruptions=[{"steps": ["volumes"]}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert list(story.built.operators.outside) == [("Queue", "shop/jobs")]


def test_delete_retained_leaves_a_disk_that_two_volumes_name(sandbox):
    twin = {"disk_of": "shop/data", "policy": "Delete", "claimed": True, "in_tree": True}
    recipe = Recipe(
        record="context",
        parts={"PersistentVolumeClaim shop/data": {"retain": True}, "PersistentVolume shop/twin": twin},
        options={RETAINED: True},
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert "--delete-retained leaves it: another volume names its disk" in str(story.reports[-1])
    assert story.reports[-1]["left_over"] == 1
