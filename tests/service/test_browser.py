import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.seen import disk_of, left

SETTING = "KUBE_TEARDOWN_CHROMIUM"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 120_000


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        program = os.environ.get(SETTING) or next(filter(None, map(shutil.which, names)), None)
        if not program:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"no Chromium: install it, run `playwright install chromium`, or name one in {SETTING}")
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


@pytest.mark.timeout(600)
def test_retry_in_the_ui_finishes_a_blocked_run(page, sandbox, serve, tmp_path):
    cluster = sandbox.cluster("shop-staging")
    cluster.populate()
    retained = disk_of(cluster, "shop/ledger")
    cluster.stick("shop/web")
    process, prefect = serve("--interval", "24h")
    run = prefect.ended(prefect.start("delete-cluster", target=cluster.target, options={"timeout": "30s"}))

    page.goto(f"{prefect.url.removesuffix('/api')}/v2/runs/flow-run/{run['id']}")
    expect(page.get_by_role("main")).to_contain_text("5 Task runs")
    expect(page.get_by_role("log")).to_contain_text("load-balancers: waiting (")
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("load-balancers is blocked by Service shop/web")
    page.wait_for_timeout(2000)  # The graph is a canvas, which gives no sign that it is drawn.
    page.screenshot(path=tmp_path / "blocked-run.png")

    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="report-managed-shop-staging").click()
    for row in ("volumes done", "load-balancers blocked", "nodes pending"):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    page.go_back()

    cluster.unstick("shop/web")
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Retry").click()
    page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
    prefect.ended(run, attempt=2)
    page.reload()

    expect(page.get_by_role("main").get_by_text("Completed", exact=True).first).to_be_visible()
    assert (left(cluster), cluster.record()) == ([retained], None)
    assert "Traceback" not in process.output + prefect.log(run)
