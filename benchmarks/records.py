"""Fleets of records for `status` to list."""

import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks import measure
from kube_teardown.sandbox.objects import new
from kube_teardown.tables import order

FINALIZERS = [f"kube-teardown.dev/{step}" for step in order.with_finalizer()]


def add(sandbox, prefix, count, url=None, deleted=False):
    """Each record has a Secret of its own, which leads to the sandbox's workload cluster or to `url`."""
    plane, kubeconfig = sandbox.management, sandbox.workload.kubeconfig(url=url)

    def one(name):
        plane.apply(new("v1", "Secret", f"clusters/{name}", stringData={"kubeconfig": kubeconfig}))
        spec = {"kubeconfigSecretRef": {"namespace": "clusters", "name": name}, "ttl": "7d"}
        plane.create(new("kube-teardown.dev/v1alpha1", "ManagedCluster", name, {"finalizers": FINALIZERS}, spec=spec))
        if deleted:
            plane.delete("ManagedCluster", name)

    one(f"{prefix}-0")  # It makes the namespace.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(one, (f"{prefix}-{number}" for number in range(1, count))))


@contextmanager
def silent_server():
    """It accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listening:
        yield f"https://127.0.0.1:{listening.getsockname()[1]}"


def status(sandbox, *arguments):
    return measure.command([measure.TEARDOWN, "status", *arguments], sandbox.env())


def states(run):
    """How many rows of `-o json` have each state. Those that it had no time to look into count apart."""
    rows = map(json.loads, run.output.splitlines())
    return Counter("not seen" if "not seen within" in row["detail"] else row["state"] for row in rows)
