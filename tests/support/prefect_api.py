"""A Prefect server as its REST API shows it."""

import uuid
from datetime import UTC, datetime

import httpx

from tests.support.waiting import eventually

_FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def soon(probe, timeout=120):
    """Like `eventually`, at a pace that leaves a server time for its work."""
    return eventually(probe, timeout, pause=0.5)


class PrefectApi:
    def __init__(self, url):
        self.url = url
        self._client = httpx.Client(base_url=url, timeout=60, trust_env=False)

    def get(self, path):
        return self._ask("GET", path)

    def post(self, path, body):
        return self._ask("POST", path, body)

    def patch(self, path, body):
        return self._ask("PATCH", path, body)

    def delete(self, path):
        return self._ask("DELETE", path)

    def _ask(self, method, path, body=None):
        # 503 is SQLite being busy, which Prefect's own client retries too.
        answer = soon(lambda: (sent := self._client.request(method, path, json=body)).status_code != 503 and sent)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def deployment(self, name):
        return self.get(f"/deployments/name/{name}/{name}")

    def pause_sweeps(self):
        self.post(f"/deployments/{self.deployment('sweep')['id']}/pause_deployment", None)
        soon(lambda: all(run["state_type"] not in ("PENDING", "RUNNING") for run in self.runs(flow="sweep")))

    def start(self, deployment, **parameters):
        return self.post(
            f"/deployments/{self.deployment(deployment)['id']}/create_flow_run", {"parameters": parameters}
        )

    def runs(self, target=None, flow="delete-cluster"):
        """Newest first."""
        found = self.post("/flow_runs/filter", {"flows": {"name": {"any_": [flow]}}, "sort": "START_TIME_DESC"})
        return [run for run in found if target in (None, run["parameters"].get("target"))]

    def ended(self, run, attempt=1):
        def final():
            now = self.get(f"/flow_runs/{run['id']}")
            return now["state_type"] in _FINAL and (now["run_count"] >= attempt or attempt == 1) and now

        return soon(final)

    def outcome(self, target):
        """The one run of this target, once it has ended."""
        (run,) = soon(lambda: self.runs(target))
        return self.ended(run)

    def assert_cancelled(self, run, step, word="cancelled"):
        """The run, its step, its artifact and its event all say so, and nobody is alerted."""
        target = run["parameters"]["target"]
        assert self.ended(run)["state_type"] == "CANCELLED"
        soon(lambda: (step, "CANCELLED") in {(t["name"], t["state_type"]) for t in self.of_run("task_runs", run)})
        soon(lambda: any(f"| {step} | {word} |" in str(each["data"]) for each in self.of_run("artifacts", run)))
        soon(lambda: run["id"] in [event["flow_run_id"] for event in self.events("cluster.cancelled", target)])
        assert not self.events("cluster.failed", target)

    def set_state(self, run, type_, name):
        self.post(f"/flow_runs/{run['id']}/set_state", {"state": {"type": type_, "name": name}, "force": True})

    def retry(self, run):
        self.set_state(run, "SCHEDULED", "AwaitingRetry")
        return self.ended(run, run["run_count"] + 1)

    def of_run(self, what, run):
        return self.post(f"/{what}/filter", {"flow_runs": {"id": {"any_": [run["id"]]}}})

    def log(self, run):
        lines = self.post("/logs/filter", {"logs": {"flow_run_id": {"any_": [run["id"]]}}})
        return "\n".join(line["message"] for line in lines)

    def request_deletion(self, target, **more):
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "kube-teardown.cluster.delete-requested",
            "resource": {"prefect.resource.id": "ci.pipeline"},
            "payload": {"target": target, **more},
        }
        self.post("/events", [event])

    def events(self, name, target=None):
        found = self.post("/events/filter", {"filter": {"event": {"name": [f"kube-teardown.{name}"]}}})["events"]
        return [event["payload"] for event in found if target in (None, event["payload"].get("target"))]
