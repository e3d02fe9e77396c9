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
