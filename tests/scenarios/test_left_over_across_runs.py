"""The last report of a teardown that took several runs still names and counts all that is left."""

from tests.support.random_clusters.dice import STEPS
from tests.support.random_clusters.recipe import EXTERNAL, RETAINED, Recipe
from tests.support.random_clusters.story import Reporter
from tests.support.seen import says


def test_what_is_asked_for_too_late_is_still_left_over(sandbox):
    recipe = Recipe(
        record="context",
        parts={"Instance late": {}, "PersistentVolumeClaim shop/data": {"retain": True}},
        options={"strict": True},
        later_options={EXTERNAL: True, RETAINED: True},
        interruptions=[{"steps": ["external-resources", *STEPS]}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert (story.reports[-1]["exit_code"], story.reports[-1]["left_over"]) == (5, 2)
    assert says(story.reports[-1]["not_checked"], "outside-late-id")


def test_a_load_balancer_that_comes_after_cloud_is_done_is_left_over(sandbox):
    recipe = Recipe(
        record="context",
        aws=True,
        options={"strict": True},
        interruptions=[{"steps": ["external-resources", *STEPS, "cloud"], "new_service": True}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert (story.reports[-1]["exit_code"], story.reports[-1]["left_over"]) == (5, 1)
