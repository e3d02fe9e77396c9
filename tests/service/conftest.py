import os
import shutil

import pytest

from tests.support.prefect_api import PrefectApi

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
# The UI draws its graph over and over. With no GPU, that takes a whole core.
TWO_FRAMES_A_SECOND = """
window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 500);
window.cancelAnimationFrame = clearTimeout.bind(window);
"""


@pytest.fixture
def prefect(prefect_server):
    """The server that all tests share. Its runs are told apart by their targets, so give those names of their own."""
    return PrefectApi(prefect_server.api_url)


@pytest.fixture
def page():
    """A page in Chromium that can reach only loopback."""
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        program = os.environ.get(SETTING) or next(filter(None, map(shutil.which, names)), None)
        if not program:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"no Chromium: install it, run `playwright install chromium`, or name one in {SETTING}")
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        page.add_init_script(TWO_FRAMES_A_SECOND)
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()
