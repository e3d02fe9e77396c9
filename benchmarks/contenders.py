"""The ways to tear a cluster down that are compared."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import measure
from kube_teardown.kube import kubeconfig
from kube_teardown.sandbox.waiting import until

_ROWS = (
    (("Service", "Ingress", "PersistentVolumeClaim"), ("PersistentVolume",)),
    (("CredentialsRequest",), ()),
    (("MachineDeployment",), ("Machine", "Node")),
)


def ours(*clusters, prefect=None, kept=0):
    env = clusters[0].sandbox.env() | ({"PREFECT_API_URL": prefect.api_url} if prefect else {})
    arguments = [measure.TEARDOWN, "delete", *(cluster.target for cluster in clusters), "--yes"]
    return measure.checked(measure.command(arguments, env), *clusters, kept=kept)


def script(cluster):
    arguments = [Path(__file__).with_name("kubectl-teardown.sh"), cluster.name, f"{cluster.name}-aws"]
    return measure.checked(measure.command(arguments, cluster.sandbox.env()), cluster)


def bare(cluster):
    """The floor: the same deletes from a client that has started, knows every name, and waits for free."""
    sandbox, plane = cluster.sandbox, cluster.workload

    def keys(kind):
        return [key for key in list(plane.informer(kind).objects) if key != "default/kubernetes"]

    arguments = [sys.executable, "-m", __name__, sandbox.kubeconfig]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        client.stdout.readline()
        run, sandbox_cpu = measure.Run(time.time(), 0), time.process_time()
        for deleted, awaited in _ROWS:
            paths = [plane.path(kind, key) for kind in deleted for key in keys(kind)]
            print(json.dumps(sorted(paths, key=lambda path: path.rpartition("/")[2])), file=client.stdin, flush=True)
            client.stdout.readline()
            for kind in (*deleted, *awaited):
                until(lambda kind=kind: not keys(kind), f"every {kind} to go", 1800)
        sandbox.management.delete("Secret", cluster.home.credentials_key)
        cluster.delete_record()
        run.seconds, run.sandbox_cpu_seconds = time.time() - run.began, time.process_time() - sandbox_cpu
    return measure.checked(run, cluster)


if __name__ == "__main__":
    transport = kubeconfig.from_files(sys.argv[1], "workload")
    print(flush=True)
    with ThreadPoolExecutor(32) as pool:
        for line in sys.stdin:
            list(pool.map(lambda path: transport.request("DELETE", path), json.loads(line)))
            print(flush=True)
