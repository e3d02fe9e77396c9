import os
import re
import shutil
from functools import cache

import pytest
import yaml

from tests.support import prefect_servers
from tests.support.database import copy_schema
from tests.support.prefect_api import PrefectApi, soon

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


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="module")
def start_serve(running_sandbox, commands_in, prefect_server, home):
    """Starts `serve`, with its sweeps paused. Only its options lead it to the management cluster."""
    teardown = commands_in(home)

    def start():
        config = yaml.safe_load(running_sandbox.kubeconfig.read_text()) | {"current-context": "workload"}
        (home / "chosen").write_text(yaml.safe_dump(config))
        options = ("--kubeconfig", "chosen", "--context", "management", "--interval", "20s", "--max-clusters", "2")
        env = {"KUBECONFIG": home / "absent", "PREFECT_API_URL": None, **prefect_servers.SETTINGS}
        env |= {"PREFECT_HOME": copy_schema(prefect_server, home / "prefect")}
        running_sandbox.aws  # noqa: B018  (It starts moto, whose address the runs get from the environment.)
        process = teardown.start("serve", "--port", "0", *options, env=env)
        soon(lambda: "watching the records" in process.output or not process.running, timeout=240)
        assert process.running, process.output
        prefect = PrefectApi(re.search(r"PREFECT_API_URL=(\S+)", process.output)[1])
        prefect.pause_sweeps()
        return process, prefect

    yield cache(start)
    teardown.end_all()


@pytest.fixture
def serve(sandbox, start_serve):
    """The process, and its Prefect server with no flow run."""
    if not start_serve()[0].running:
        start_serve.cache_clear()
    process, prefect = start_serve()
    for run in prefect.runs():
        prefect.delete(f"/flow_runs/{run['id']}")
    return process, prefect


@pytest.fixture(scope="module")
def chromium():
    """It can reach only loopback."""
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        program = os.environ.get(SETTING) or next(filter(None, map(shutil.which, names)), None)
        if not program:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"no Chromium: install it, run `playwright install chromium`, or name one in {SETTING}")
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        expect.set_options(timeout=PATIENCE_MS)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce") as context:
        context.add_init_script(TWO_FRAMES_A_SECOND)
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
