"""Owner references between operators' objects and the rest, in the cases that are hardest to get right."""

from tests.support.random_clusters.recipe import EXTERNAL, Recipe
from tests.support.random_clusters.story import Reporter


def test_a_part_is_spared_while_its_claim_is_going_and_a_ring_of_owners_goes(sandbox):
    parts = {
        "Database shop/orders": {},
        "Instance ledger": {"part_of": "shop/orders"},
        "Database shop/ring": {},
        "Instance cache": {"part_of": "shop/ring"},
    }
    keep = ("Instance ledger", "keep", "labels", "true")
    recipe = Recipe(
        record="context",
        parts=parts,
        owners=[("XDatabase ring-x", "Database shop/ring")],
        options={EXTERNAL: True},
        interruptions=[{"stuck": "shop/orders", "freed": "during the rerun", "signs": [keep]}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert list(story.built.operators.outside) == [("Instance", "ledger")]


def test_a_step_run_alone_sees_that_an_unwatched_object_was_freed_from_its_node(sandbox):
    recipe = Recipe(
        parts={"Queue shop/jobs": {}},
        owners=[("Node 0", "Queue shop/jobs")],
        options={"timeout": "30s"},
        interruptions=[{"steps": ["volumes"]}],
    )
    story = Reporter(sandbox, recipe)

    story.play()

    assert [report["exit_code"] for report in story.reports] == [0, 0]
    assert list(story.built.operators.outside) == [("Queue", "shop/jobs")]
