"""Prefect's old and new UI in Chromium, on one `teardown serve`. Each test leaves its screenshots in its `tmp_path`."""

import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.support.prefect_api import soon
from tests.support.records import expired
from tests.support.seen import annotate, disk_of, left

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.timeout(900)]


class Ui:
    def __init__(self, page, prefect, is_new, folder):
        self.page, self.is_new, self._prefect, self._folder = page, is_new, prefect, folder
        self._root = prefect.url.removesuffix("/api") + "/v2" * is_new
        self.text = page.locator("body")

    def open(self, path):
        self.page.goto(self._root + path, wait_until="commit")

    def open_run(self, run):
        self.open(f"/runs/flow-run/{run['id']}")

    def open_artifact(self, run, key):
        (artifact,) = [each for each in self._prefect.of_run("artifacts", run) if each["key"] == key]
        self.open(f"/artifacts/artifact/{artifact['id']}")

    def rest(self):
        """An open page keeps the browser and the server busy."""
        self.page.goto("about:blank")

    def submit(self, deployment, *values):
        """Types the values into the form's first text fields, after the run's name."""
        self.open(f"/deployments/deployment/{self._prefect.deployment(deployment)['id']}/run")
        expect(self.text).to_contain_text(re.compile("timeout", re.IGNORECASE))
        for place, value in enumerate(values, 1):
            self.page.get_by_role("textbox").nth(place).fill(value)
        self.page.get_by_role("button", name="Submit").click()

    def error_at(self, place):
        """What is shown with that text field, and with no other."""
        field = self.page.get_by_role("textbox").nth(place)
        return field.locator("xpath=ancestor::*[count(.//textarea | .//input) = 1][last()]")

    def insist(self, action, effect):
        """Tries again, as a user would, if a busy server has failed a request. Neither UI does that itself."""
        for _ in range(3):
            action()
            with suppress(AssertionError):
                found = soon(effect, 30)
                self.rest()
                return found
            self.rest()
        raise AssertionError("the UI's request has had no effect")

    def act(self, verb, run):
        before = self._state(run)
        self.insist(lambda: self._press(verb, run), lambda: self._state(run) != before)

    def _state(self, run):
        return self._prefect.get(f"/flow_runs/{run['id']}")["state_type"]

    def _press(self, verb, run):
        if run["id"] not in self.page.url:
            self.open_run(run)
        if self.is_new:
            self.page.get_by_role("button", name="Open menu").first.click()
            self.page.get_by_role("menuitem", name=verb).click()
            self.page.get_by_role("alertdialog").get_by_role("button", name=re.compile(f"Confirm|{verb}")).last.click()
        else:
            self.page.get_by_role("button", name=verb).first.click()
            self.page.get_by_role("dialog").get_by_role("button", name=re.compile(f"Confirm|{verb}")).first.click()

    def shoot(self, name):
        self.page.screenshot(path=self._folder / f"{name}.png")


@pytest.fixture(params=["old", "new"])
def ui(request, page, serve, tmp_path):
    yield (ui := Ui(page, serve[1], request.param == "new", tmp_path))
    ui.shoot("last")


def test_the_form_shows_bad_input_at_its_field_and_starts_no_run(ui, serve):
    ui.submit("delete-cluster", "manged/shop", "10 minutes", "volume")
    expect(ui.error_at(1)).to_contain_text("'manged/shop' does not match 'a target such as")
    expect(ui.error_at(2)).to_contain_text("'10 minutes' does not match 'a duration such as")
    expect(ui.error_at(3)).to_contain_text("'volume' is not one of ['preflight'")
    expect(ui.error_at(3)).to_contain_text("Run this step alone")
    ui.error_at(2).scroll_into_view_if_needed()
    ui.shoot("form")

    ui.submit("sweep", "60")
    expect(ui.error_at(1)).to_contain_text("'60' does not match 'a duration such as")
    assert not serve[1].runs() + [run for run in serve[1].runs(flow="sweep") if not run["auto_scheduled"]]


def test_bad_input_that_gets_past_the_form_costs_one_line(serve):
    process, prefect = serve
    unchecked = {"parameters": {"target": "managed/a", "options": {"timeout": "60"}}, "enforce_parameter_schema": False}
    run = prefect.post(f"/deployments/{prefect.deployment('delete-cluster')['id']}/create_flow_run", unchecked)

    assert "'60' is not a duration" in prefect.ended(run)["state"]["message"]
    line = "Nothing was done: options.timeout: '60' is not a duration; write it like 90s, 10m, 1h30m or 7d"
    soon(lambda: line in prefect.log(run).splitlines())
    assert "Traceback" not in prefect.log(run) + process.output

    prefect.request_deletion("manged/a")
    failures = {"filter": {"event": {"name": ["prefect.automation.action.failed"]}}}
    soon(lambda: "manged/a" in str(prefect.post("/events/filter", failures)["events"]))


def test_a_person_takes_a_cluster_over_from_a_sweep_cancels_and_retries(ui, sandbox, serve):
    process, prefect = serve
    cluster = expired(sandbox.cluster(f"shop-{'new' if ui.is_new else 'old'}"))
    cluster.populate()
    retained = disk_of(cluster, "shop/ledger")
    cluster.stick("shop/web")
    sandbox.cluster("ci-1234", plane="neighbour").patch_record({"spec": {"ttl": "8h"}})
    sandbox.cluster("production", plane="neighbour")
    annotate(sandbox.management, "ManagedCluster", "production", protect="true")

    ui.open_artifact(prefect.ended(prefect.start("sweep")), "kube-teardown-fleet")
    for row in (f"managed/{cluster.name} due", "managed/ci-1234 idle in 7h", "managed/production idle .*yes"):
        expect(ui.page.get_by_role("row", name=re.compile(row.replace("/", r"\/"))).first).to_be_visible()
    ui.shoot("fleet")
    ui.rest()

    (sweeps,) = prefect.runs(cluster.target)
    soon(lambda: "load-balancer-cleanup" in prefect.log(sweeps).partition("To give up on it")[2])
    (persons,) = ui.insist(
        lambda: ui.submit("delete-cluster", cluster.target, "10m"),
        lambda: [run for run in prefect.runs(cluster.target) if run["id"] != sweeps["id"]],
    )
    prefect.assert_cancelled(sweeps, "load-balancers", "yielded")
    ui.open_run(sweeps)
    expect(ui.page.get_by_text("Yielded", exact=True).first).to_be_visible()
    ui.page.get_by_role("tab", name="Details").or_(ui.page.get_by_text("Details", exact=True)).first.click()
    expect(ui.text).to_contain_text(f"made way for the flow run {persons['id']}")
    ui.shoot("made-way")
    ui.rest()

    soon(lambda: "load-balancers: waiting (" in prefect.log(persons))
    ui.act("Cancel", persons)
    prefect.assert_cancelled(persons, "load-balancers")
    ui.open_artifact(persons, f"report-managed-{cluster.name}")
    for row in ("load-balancers cancelled", "nodes pending"):
        expect(ui.page.get_by_role("row", name=row)).to_be_visible()
    ui.open_run(persons)
    expect(ui.text).to_contain_text(f"asking the sweep's flow run {sweeps['id']}")
    expect(ui.page.get_by_text("Cancelled", exact=True).first).to_be_visible()
    ui.shoot("cancelled")

    cluster.unstick("shop/web")
    ui.act("Retry", persons)
    assert prefect.ended(persons, attempt=2)["state_type"] == "COMPLETED"
    assert (left(cluster), cluster.record()) == ([retained], None)
    assert "Traceback" not in process.output + prefect.log(persons) + prefect.log(sweeps)
