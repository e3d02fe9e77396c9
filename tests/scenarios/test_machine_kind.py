"""The target kind/, against a stand-in `kind` program whose `delete` cuts the API server off."""

import json
import sys
import threading

import pytest

from tests.support.blocking import timed_out
from tests.support.seen import left, writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.without_prefect

PROGRAM = """#!{python}
import json, pathlib, sys, time
home, arguments = pathlib.Path(__file__).parent, sys.argv[1:]
with (home / "calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
if arguments == ["get", "clusters"]:
    print("other" if (home / "deleted").exists() else "other\\nci-1")
elif arguments == ["get", "kubeconfig", "--name", "ci-1"]:
    print((home / "kubeconfig").read_text())
elif arguments == ["delete", "cluster", "--name", "ci-1"] and not (home / "broken").exists():
    (home / "deleting").touch()
    while not (home / "deleted").exists():
        time.sleep(0.02)
else:
    sys.exit("ERROR: the Docker daemon does not answer")
"""


class Kind:
    def __init__(self, home, plane):
        self.home, self.env = home, {"PATH": str(home)}
        home.mkdir()
        (home / "kind").write_text(PROGRAM.format(python=sys.executable))
        (home / "kind").chmod(0o755)
        (home / "kubeconfig").write_text(plane.kubeconfig())

    def on_delete(self, then):
        def wait():
            eventually((self.home / "deleting").exists, 120)
            try:
                then()
            finally:
                (self.home / "deleted").touch()

        threading.Thread(target=wait, daemon=True).start()

    @property
    def calls(self):
        return [json.loads(line) for line in (self.home / "calls").read_text().splitlines()]


def test_a_kind_cluster_is_emptied_and_released_before_kind_deletes_it(sandbox, teardown, tmp_path):
    cluster = sandbox.cluster("ci-1", "context")
    cluster.add_node("ci-1-control-plane")
    cluster.add_load_balancer("shop/web")
    faults, kind, seen = cluster.behind_proxy(), Kind(tmp_path / "bin", cluster.workload), []

    def vanish():
        leases = [lease for lease in cluster.workload.list("Lease") if "teardown" in lease["metadata"]["name"]]
        seen.append((cluster.record(), leases, left(cluster)))
        faults.refuse()

    assert teardown("plan", "kind/ci-1", env=kind.env).step("control-plane")["resources"][0]["name"] == "ci-1"
    (kind.home / "broken").touch()
    failed = timed_out(
        lambda t: teardown("delete", "kind/ci-1", "--yes", "--timeout", t, env=kind.env),
        lambda r: "Docker daemon" in r.output,
        7,
    )
    assert (failed.exit_code, failed.blockers) == (3, ["KindCluster ci-1"])
    assert "the Docker daemon does not answer" in failed.output
    (kind.home / "broken").unlink()
    kind.on_delete(vanish)

    result = teardown("delete", "kind/ci-1", "--yes", env=kind.env)

    assert (result.exit_code, result.report["outcome"]) == (0, "deleted")
    assert seen == [(None, [], [])]
    assert kind.calls[-1] == ["get", "clusters"]
    assert result.step("control-plane")["seconds"] < 5
    assert teardown("delete", "kind/ci-1", "--yes", env=kind.env).exit_code == 2


def test_without_the_program_the_error_says_so(teardown, tmp_path):
    result = teardown("delete", "kind/ci-1", "--yes", env={"PATH": str(tmp_path)})

    assert result.exit_code == 1
    assert "`kind` is not on PATH" in result.stderr


@pytest.mark.parametrize("case", ["ours", "another", "elsewhere"])
def test_a_managed_kind_cluster_goes_only_if_kinds_cluster_is_the_records(sandbox, teardown, tmp_path, case):
    cluster = sandbox.cluster("ci-1")
    cluster.patch_record({"spec": {"controlPlane": {"type": "kind"}}})
    kind = Kind(tmp_path / "bin", sandbox.management if case == "another" else cluster.workload)
    if case == "ours":
        kind.on_delete(lambda: None)
    elif case == "elsewhere":
        (kind.home / "deleted").touch()

    result = teardown("delete", cluster.target, "--yes", env=kind.env)

    assert result.exit_code == (0 if case == "ours" else 4)
    assert (kind.home / "deleting").exists() == bool(writes(sandbox)) == (case == "ours")
