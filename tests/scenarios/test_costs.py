"""What a plan and a report say about the cost of what is kept."""

from kube_teardown.cli.report_lines import lines
from kube_teardown.flows.runtime import markdown
from tests.support.direct import in_the_sandboxs_aws, run_directly
from tests.support.seen import annotate, disk_of
from tests.support.setups import on_aws
from tests.support.shoots import look


def costs(report):
    return {r.name: r.monthly_cost_usd for step in report.steps for r in step.resources if r.monthly_cost_usd}


def test_what_is_kept_is_priced_once_and_a_neighbours_is_not(sandbox):
    cluster = on_aws(sandbox)
    cluster.add_claim("shop/ledger", retain=True, pod=False)
    cluster.add_claim("shop/cache", pod=False)
    cluster.add_load_balancer("shop/web")
    annotate(cluster.workload, "Service", "shop/web", keep="true")
    (balancer,) = (id for kind, id in cluster.cloud.inventory() if kind == "load-balancer")
    cluster.cloud.network.load_balancer(cluster.cloud.owned | {"kubernetes.io/cluster/neighbour": "owned"})
    expected = {disk_of(cluster, "shop/ledger"): 0.12, balancer: 19.71}

    with in_the_sandboxs_aws(sandbox):
        plan, report = look(cluster), run_directly(cluster)

    for each, page in ((plan, markdown.of_plan(plan)), (report, markdown.of_run(report))):
        assert (each.exit_code, costs(each)) == (0, expected)
        assert (each.monthly_cost_usd, each.prices) == (19.83, "AWS Price List, eu-central-1")
        shown = "\n".join(map(str, lines(each, finished=each is report)))
        for words in ("19.71", "19.83 a month (an estimate; prices", "AWS Price List, eu-central-1"):
            assert (words in shown, words in page) == (True, True), words
    assert sum(call.service == "pricing" for call in sandbox.aws.calls) == 2
