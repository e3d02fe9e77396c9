"""Two workers and a server on PostgreSQL tear down 20 clusters, one of them stuck.

Run it as `python -m benchmarks.workers` from the top of the repository. It needs PostgreSQL's programs on PATH.

Every process gets a service account of its own from an exec plugin, so the API server's audit log says which run
sent each write. The first clusters get two runs each, on purpose. All but the stuck one share one empty workload
plane, each under its own identity: the figures are those of Prefect, the workers and the Lease, not of a cloud.
"""

import os
import pwd
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import httpx
import yaml

from kube_teardown.sandbox import Sandbox
from kube_teardown.sandbox.host.folder import Folder
from kube_teardown.sandbox.host.prefect_server import PrefectServer
from kube_teardown.sandbox.host.processes import LOOPBACK, Port, Process
from kube_teardown.sandbox.objects import new
from kube_teardown.sandbox.waiting import until

CLUSTERS, CONTESTED, WORKERS, SLOTS, ACCOUNTS = 20, 5, 2, 3, 60
TIMEOUT = "90s"
PREFECT = [sys.executable, "-m", "prefect"]
RUNS = "system:serviceaccount:runs:"

# Takes the first free token for the calling process, or the one that it took before.
PLUGIN = """cd "$0"
[ -e "pid-$PPID" ] || for token in free-*; do mv "$token" "pid-$PPID" 2>/dev/null && break; done
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' \
  "$(cat "pid-$PPID")"
"""
AS_USER = (
    "import os, sys; os.setgid(int(sys.argv[1])); os.setuid(int(sys.argv[2])); os.execv(sys.argv[3], sys.argv[3:])"
)


def start_postgres(exits):
    if not (initdb := shutil.which("initdb")):
        sys.exit(
            "PostgreSQL's initdb is not on PATH; install it, say with `micromamba install -c conda-forge postgresql`"
        )
    programs, folder, port, prefix = Path(initdb).resolve().parent, Folder("postgres"), Port(), []
    exits.callback(folder.remove)
    if os.geteuid() == 0:  # PostgreSQL will not run as root.
        nobody = pwd.getpwnam("nobody")
        os.chown(folder.path, nobody.pw_uid, nobody.pw_gid)
        prefix = [sys.executable, "-c", AS_USER, str(nobody.pw_gid), str(nobody.pw_uid)]
    data, log = folder.path / "data", folder.path / "postgres.log"
    initialise = [*prefix, programs / "initdb", "-D", data, "-U", "prefect", "-A", "trust", "-E", "UTF8"]
    subprocess.run(initialise, check=True, capture_output=True, cwd=folder.path)
    server = Process(
        [*prefix, programs / "postgres", "-D", data, "-h", LOOPBACK, "-p", str(port.number), "-k", ""], log
    )
    exits.callback(server.stop)
    server.wait_until(lambda: "ready to accept connections" in log.read_text())
    print(subprocess.run([programs / "postgres", "-V"], capture_output=True, text=True, check=True).stdout.strip())
    return f"postgresql+asyncpg://prefect@{LOOPBACK}:{port.number}/postgres"


def write_kubeconfig(sandbox):
    plane, tokens = sandbox.management, sandbox.folder / "tokens"
    tokens.mkdir()
    for number in range(ACCOUNTS):
        plane.create(new("v1", "ServiceAccount", f"runs/run-{number}"))
        (tokens / f"free-{number}").write_text(plane.token_for(f"{RUNS}run-{number}"))
    group = "rbac.authorization.k8s.io"
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"}
    everyone = {"apiGroup": group, "kind": "Group", "name": "system:serviceaccounts:runs"}
    plane.create(new(f"{group}/v1", "ClusterRoleBinding", "runs", roleRef=role, subjects=[everyone]))
    config = yaml.safe_load(plane.kubeconfig())
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", PLUGIN, str(tokens)]}
    config["users"][0]["user"] = {"exec": plugin}
    (path := sandbox.folder / "kubeconfig-of-runs").write_text(yaml.safe_dump(config))
    return path


def record_of(name, named):
    """A Lease's name ends with its record's name or its cluster's identity."""
    return next((record for word, record in named.items() if name.endswith(word)), None)


def overlaps(sandbox):
    """For each record, the time from each run's first write to its last. Returns their count, and those that meet."""
    spans = defaultdict(dict)
    named = {word: cluster.name for cluster in sandbox.clusters for word in (cluster.name, cluster.identity)}
    for request in sandbox.audit():
        # Writes of the Lease mark the whole time for which a run believed the cluster its own.
        if request.user.startswith(RUNS) and request.is_write and request.code < 300:
            record = request.resource in ("managedclusters", "leases") and record_of(request.name, named)
            if record:
                first, _ = spans[record].get(request.user, (request.received, None))
                spans[record][request.user] = first, request.completed
    assert len(spans) == CLUSTERS, "the audit log lacks the writes of some runs"
    met = [name for name, runs in spans.items() if any(b[0] < a[1] for a, b in pairwise(sorted(runs.values())))]
    return sum(map(len, spans.values())), met


def main():
    with ExitStack() as exits:
        server = exits.enter_context(PrefectServer(start_postgres(exits), ui=False, wait=False))
        sandbox = exits.enter_context(Sandbox())
        stuck = sandbox.cluster("stuck")
        stuck.add_machines(1)
        stuck.add_load_balancer("shop/web", stuck=True)
        clusters = [stuck, *(sandbox.cluster(f"ci-{n}", plane="shared", own_identity=True) for n in range(1, CLUSTERS))]
        for cluster in clusters:
            cluster.patch_record({"spec": {"ttl": "1s"}})

        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "AWS_"))}
        env = inherited | sandbox.env() | {"KUBECONFIG": str(write_kubeconfig(sandbox))}
        env |= {"PREFECT_API_URL": server.api_url, "PREFECT_WORKER_QUERY_SECONDS": "1"}
        server.wait_until_ready()
        api = exits.enter_context(httpx.Client(base_url=server.api_url, timeout=120, trust_env=False))

        def post(path, **body):
            return api.post(path, json=body).raise_for_status().json()

        post("/work_pools/", name="kube-teardown", type="process")
        deploy = [*PREFECT, "--no-prompt", "deploy", "--all"]
        subprocess.run(deploy, env=env, cwd=Path(__file__).parents[1], check=True, capture_output=True)
        ids = {deployment["name"]: deployment["id"] for deployment in post("/deployments/filter")}
        post(f"/deployments/{ids['sweep']}/pause_deployment")
        for number in range(WORKERS):
            command = [*PREFECT, "worker", "start", "--pool=kube-teardown", f"--name=w{number}", f"--limit={SLOTS}"]
            exits.callback(Process(command, sandbox.folder / f"worker-{number}.log", env).stop)
        until(lambda: len(post("/work_pools/kube-teardown/workers/filter")) == WORKERS, "the workers", 300)

        began = time.monotonic()
        for cluster in clusters[:CONTESTED]:
            parameters = {"target": cluster.target, "options": {"timeout": TIMEOUT}}
            for _ in range(2):
                post(f"/deployments/{ids['delete-cluster']}/create_flow_run", parameters=parameters)
        post(f"/deployments/{ids['sweep']}/create_flow_run", parameters={"max_clusters": CLUSTERS, "timeout": TIMEOUT})
        while post("/flow_runs/count", flow_runs={"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}}):
            assert time.monotonic() - began < 1200, "the runs did not end"
            time.sleep(1)
        seconds = time.monotonic() - began

        runs = post("/flow_runs/filter", deployments={"name": {"any_": ["delete-cluster"]}})
        remaining = [cluster.name for cluster in clusters if cluster.record()]
        writers, met = overlaps(sandbox)
        logs = [(sandbox.folder / f"worker-{number}.log").read_text() for number in range(WORKERS)]
        print(
            f"{CLUSTERS - len(remaining)} of {CLUSTERS} clusters gone in {seconds:.0f}s; left: {', '.join(remaining)}"
        )
        taken = [sum(f"submitting flow run '{run['id']}'" in log for run in runs) for log in logs]
        print(f"runs that each worker tried to take: {taken}")
        for outcome, count in Counter(map(outcome_of, runs)).most_common():
            print(f"{count:3} {outcome}")
        print(f"{writers} runs wrote to a record or its Lease; records with two at once: {len(met)} {' '.join(met)}")
        sys.exit(0 if remaining == [stuck.name] and not met else 1)


def outcome_of(run):
    known = ("another run is at work", "does not exist", "is blocked by")
    message = run["state"]["message"] or ""
    return f"{run['state_name']} {next((words for words in known if words in message), message)}"


if __name__ == "__main__":
    main()
