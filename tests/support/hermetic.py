"""Keeps the tests away from the user's clusters, cloud accounts, Prefect profiles and proxies."""

import os
import runpy
from pathlib import Path

from kube_teardown.sandbox import identities
from kube_teardown.sandbox.clouds import offline
from kube_teardown.sandbox.planes import binaries

_FOREIGN = (*offline.USERS_SETTINGS, "PREFECT_", "KUBERNETES_", "XDG_")
_TERMINAL = ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "COLUMNS", "LINES")
_STARTUP = Path(__file__).with_name("startup")
NOWHERE = f"http://{offline.NOWHERE}"
"""Where a test ends up that forgot to point boto3 at the sandbox."""


def _is_proxy(name):
    return name.lower().endswith("_proxy")


def seal(home):
    os.environ[binaries.CACHE_VARIABLE] = str(binaries.cache())
    # Downloads stay where they are, or every run would fetch them again.
    os.environ.setdefault("UV_CACHE_DIR", str(binaries.cache().parent / "uv"))
    os.environ.setdefault("PLAYWRIGHT_BROWSERS_PATH", str(binaries.cache().parent / "ms-playwright"))
    for name in list(os.environ):
        if name.startswith(_FOREIGN) or name in _TERMINAL or _is_proxy(name):
            del os.environ[name]
    identities.write_certificates(home)
    runpy.run_path(_STARTUP / "sitecustomize.py")
    os.environ.update(
        offline.env(),
        HOME=str(home),
        KUBECONFIG=str(home / "no-kubeconfig"),
        AWS_ENDPOINT_URL=NOWHERE,
        PREFECT_HOME=str(home / "prefect"),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        DO_NOT_TRACK="1",
        # An authority that signs for no server. Each of Prefect's clients would take 0.1 s to load the usual ones.
        SSL_CERT_FILE=str(home / "ca.crt"),
        PYTHONPATH=os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(_STARTUP)))),
        GOMAXPROCS="1",  # With many servers on few cores, more threads only spin.
    )
