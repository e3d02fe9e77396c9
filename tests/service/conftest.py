import re

import pytest

from tests.support.database import copy_schema
from tests.support.prefect_api import PrefectApi, soon


@pytest.fixture
def prefect(prefect_server):
    """The server that all tests share. Its runs are told apart by their targets, so give those names of their own."""
    return PrefectApi(prefect_server.api_url)


@pytest.fixture
def serve(teardown, prefect_server, tmp_path):
    """Starts `teardown serve` with no server configured, so that it starts one that no other test sees."""

    def start(*args, **env):
        env |= {"PREFECT_API_URL": None, "PREFECT_HOME": copy_schema(prefect_server, tmp_path / "prefect")}
        env |= {"PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false"}
        process = teardown.start("serve", "--port", "0", *args, env=env)
        soon(lambda: "watching the records" in process.output or not process.running, timeout=240)
        assert process.running, process.output
        return process, PrefectApi(re.search(r"PREFECT_API_URL=(\S+)", process.output)[1])

    return start
