from kube_teardown.diagnosis.blockers import STOP_FIRST
from tests.support.direct import run_directly, running
from tests.support.seen import left
from tests.support.setups import on_aws

FINALIZER = "service.kubernetes.io/load-balancer-cleanup"


def test_a_misspelt_finalizer_is_named_and_the_right_one_raises_no_false_alarm(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_load_balancer("shop/web", stuck=True)

    with running(cluster, remove_finalizers=[FINALIZER[:-1]]) as run:
        *_, warning, way_out = run.blocker("AccessDenied").remedy.splitlines()
        (note,) = run.until(lambda: run.report.step("load-balancers").notes)
    report = run_directly(cluster, remove_finalizers=[FINALIZER, "example.com/other"])

    assert (warning, way_out.endswith(f"run again with: --remove-finalizer {FINALIZER}")) == (STOP_FIRST, True)
    assert note.endswith(f"nothing that this step waits for has it. Did you mean {FINALIZER}?")
    assert (report.exit_code, left(cluster), "may be left" in report.model_dump_json()) == (0, [], False)
    assert report.step("verify").notes == ["--remove-finalizer example.com/other was not used: it held nothing up"]


def test_with_no_cloud_the_way_past_a_lost_cluster_promises_no_clean_up(cluster):
    cluster.add_load_balancer("shop/web")
    cluster.sandbox.management.delete("Secret", "clusters/a1b2-kubeconfig")
    cluster.patch_record({"spec": {"machines": None}})

    (blocker,) = run_directly(cluster).step("preflight").blockers
    report = run_directly(cluster, workload_gone=True)

    assert blocker.remedy.endswith("its load balancers and disks stay, for you to delete.")
    assert (report.exit_code, bool(left(cluster))) == (0, True)
    assert "--workload-gone: nothing inside the cluster was looked at" in report.not_checked
