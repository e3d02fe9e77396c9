"""A real Prefect server on loopback, as a child process. Importing this module does not import Prefect."""

import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import urllib3

from kube_teardown.sandbox.host.folder import Folder
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process

_PREFECT = """
import runpy, kube_teardown.heap
kube_teardown.heap.collect_rarely()
runpy.run_module("prefect", run_name="__main__")
"""


class PrefectServer:
    def __init__(
        self,
        database_url: str | None = None,
        *,
        ui: bool = True,
        wait: bool = True,
        settings: Mapping[str, str] | None = None,
        copy_of: Path | None = None,
    ):
        """With `wait` false, entering returns at once, and `wait_until_ready` is the caller's to call.

        `settings` are Prefect's environment variables. `copy_of` is an SQLite database to start from.
        """
        self._database_url, self._ui, self._wait = database_url, ui, wait
        self._settings, self._copy_of = settings or {}, copy_of
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            folder, port = Folder("prefect"), Port()
            exits.callback(folder.remove)
            exits.callback(port.release)
            self.home = folder.path
            if self._copy_of:
                shutil.copy(self._copy_of, self.home / "prefect.db")
            self.ui_url = f"http://{LOOPBACK}:{port.number}"
            self.api_url = f"{self.ui_url}/api"
            command = [sys.executable, "-c", _PREFECT, "server", "start", f"--host={LOOPBACK}", f"--port={port.number}"]
            self._process = Process(command, self.home / "prefect-server.log", self._environment())
            exits.callback(self._process.stop)
            if self._wait:
                self.wait_until_ready()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def wait_until_ready(self) -> None:
        self._process.wait_until(lambda: is_healthy(self.api_url))

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        database = {"PREFECT_SERVER_DATABASE_CONNECTION_URL": self._database_url} if self._database_url else {}
        return {
            **inherited,
            **database,
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_HOME": str(self.home),
            "PREFECT_API_URL": self.api_url,
            "PREFECT_SERVER_UI_ENABLED": str(self._ui).lower(),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            # By default the UI is unpacked into site-packages, where two servers would collide.
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.home / "ui"),
            **self._settings,
        }


def is_healthy(api_url: str) -> bool:
    try:
        return urllib3.request("GET", f"{api_url}/health", retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False
