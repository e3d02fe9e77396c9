"""The last report of a teardown that took several runs still names and counts all that is left."""

from kube_teardown.gate import left_over
from tests.support.direct import run_directly, stopped_at
from tests.support.random_clusters.dice import STEPS
from tests.support.random_clusters.recipe import EXTERNAL, RETAINED, Recipe
from tests.support.random_clusters.story import Reporter
from tests.support.seen import says
from tests.support.setups import DRIVER, add_bound_volume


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


def test_a_disk_that_two_volumes_name_counts_once_where_the_record_has_no_room_for_their_names(cluster):
    for volume, disk in ("a1", "b2", "c3", "d1", "e3"):
        source = {"csi": {"driver": DRIVER, "volumeHandle": "x" * (left_over.ROOM // 3) + disk}}
        add_bound_volume(cluster, f"shop/{volume}", source, policy="Retain")
    cluster.patch_record({"metadata": {"finalizers": ["example.com/billing"]}})
    stopped_at(cluster, "example.com/billing")
    ours = [each for each in cluster.record()["metadata"]["finalizers"] if each != "example.com/billing"]
    cluster.patch_record({"metadata": {"finalizers": ours}})

    report = run_directly(cluster)

    assert (report.left_over, bool(says(report.not_checked, "1 more of volumes"))) == (3, True)
