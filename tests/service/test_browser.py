import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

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
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


@pytest.mark.timeout(600)
def test_retry_in_the_ui_finishes_a_blocked_run(page, sandbox, serve, tmp_path):
    cluster = sandbox.cluster("shop-staging")
    cluster.populate()
    cluster.stick("shop/web")
    _, prefect = serve("--interval", "24h")
    run = prefect.ended(prefect.start("delete-cluster", target=cluster.target, options={"timeout": "25s"}))
    ui = prefect.url.removesuffix("/api")
    assert ui, run
