import json
import sys

import pytest

from kube_teardown.cli import live_rows
from kube_teardown.cli.bulletin import Bulletin
from kube_teardown.gate.teardown import Teardown
from kube_teardown.options import Options
from kube_teardown.report import Blocker
from tests.support.terminal import terminal


def run_of(target, *blocked, **options):
    run = Teardown(target, Options(**options))
    run.began = dict.fromkeys(blocked or ["nodes"], run.ctx.now())
    for step in blocked:
        run.report.step(step).blockers = [
            Blocker(kind="Pod", name=f"p{n}", reason="NotReady for 59s", remedy=f"Do: {step} {n}") for n in range(50)
        ]
    return run


@pytest.mark.parametrize(("width", "height"), [(80, 24), (132, 43), (40, 6)])
def test_many_clusters_fit_the_screen_with_the_blocked_ones_first(width, height):
    runs = [run_of(f"context/{'x' * 200}-{n}", *["load-balancers", "volumes"] * (n % 2)) for n in range(100)]

    *rows, more, pointer = shown = [row.plain for row in live_rows.fitted(runs, True, width, height)]

    assert (max(map(len, shown)) < width, len(shown)) == (True, height // 2)
    assert {row.split()[0] for row in rows} == {"blocked"}
    assert more == f"... and {100 - len(rows)} more, {50 - len(rows)} blocked"
    assert width < 80 or (rows[0].endswith("x-1  load-balancers, volumes") and "teardown status" in pointer)


def test_each_blocked_step_is_explained_once_and_again_when_its_cause_changes():
    bulletin, run = Bulletin(most=1), run_of("context/a b", "load-balancers", "volumes", kubeconfig="/my config")

    def news():
        return "\n".join(row.plain for row in bulletin.news(run))

    first = news()
    assert ("Do: load-balancers 0" in first, "Do: volumes 0" in first, first.count("and 49 more")) == (True, True, 2)
    assert "teardown status 'context/a b' '--kubeconfig=/my config'\n" in first
    run.report.step("volumes").blockers[0].reason = "NotReady for 1m29s"
    assert news() == ""
    run.report.step("volumes").blockers[0].reason = "[red]it is\x1b[2J Released"
    assert r"Pod p0: [red]it is\x1b[2J Released" in news()


ONE_OF_TWO_ENDS = """
from kube_teardown.cli.printer import Printer
from kube_teardown.cli.progress import Progress
from kube_teardown.errors import RefusedError
from kube_teardown.gate.teardown import Teardown
from kube_teardown.options import Options

with Progress(printer := Printer("json"), several=True) as progress:
    for name in ("managed/a", "managed/b"):
        progress.started(run := Teardown(name, Options()))
    progress.ended(run.target)
    printer.report(run.report.end_with(RefusedError("[red]no")), finished=True)
"""


def test_a_report_does_not_land_in_the_rows_of_the_clusters_that_go_on():
    with terminal([sys.executable, "-c", ONE_OF_TWO_ENDS], {}) as screen:
        assert screen.wait() == 0
        report, error = screen.text().strip().splitlines()

    assert (json.loads(report)["exit_code"], error) == (4, "refused: managed/b: [red]no")
