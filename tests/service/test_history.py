"""`history` on runs that no run of today's would leave. test_reporting.py reads a real teardown's."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from kube_teardown.flows.history import merging, reading
from kube_teardown.flows.runtime import form, runs
from kube_teardown.flows.runtime.entry import Entry
from kube_teardown.report import Account, Item
from kube_teardown.run_context import RunContext

LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)


def story(*told):
    times = (LONG_AGO + timedelta(hours=hour) for hour in range(len(told)))
    entries = [
        Entry(target="managed/a", started_at=at, ended_at=at, **run) for at, run in zip(times, told, strict=True)
    ]
    return merging.teardowns(entries)[::-1]


def test_clusters_that_had_one_name_are_told_apart_and_a_bystander_changes_no_outcome():
    first, second, third = (Account(uid=uid, actor=f"asker of {uid}") for uid in "123")

    found = story(
        {"outcome": "refused", "cause": "protected", "uids": {"1"}, "actor": "early"},
        {"outcome": "deleted", "teardown": first},
        {"outcome": "failed", "cause": "not-found"},
        {"outcome": "blocked", "teardown": second},
        {"outcome": "refused", "cause": "lease-held", "teardown": second},
        {"outcome": "failed", "cause": "cancelled", "teardown": third},
        {"outcome": "refused", "cause": "protected", "uids": {"4"}, "actor": "late"},
    )

    assert [(each.word, each.actor, len(each.runs)) for each in found] == [
        *(("deleted", "asker of 1", 3), ("blocked", "asker of 2", 2)),
        *(("cancelled", "asker of 3", 1), ("refused", "late", 1)),
    ]


def test_earlier_runs_name_what_the_record_could_only_count():
    disks = [Item(kind="Volume", name=f"vol-{number}", reason="kept") for number in range(3)]

    (past,) = story(
        {"outcome": "blocked", "teardown": Account(uid="1", gone={"Service": 1}, kept=disks)},
        {"outcome": "deleted", "teardown": Account(uid="1", gone={"Service": 2}, kept=disks[:1], more_kept=2)},
    )

    assert (past.gone, past.kept, past.more_kept) == ({"Service": 2}, disks, 0)


def test_a_later_run_takes_no_id_away_and_a_refused_one_lends_no_reason():
    seen = Item(kind="Service", name="web", external_id="a.example")

    (past,) = story(
        {"outcome": "refused", "cause": "protected", "actor": "Ann", "reason": "Ann's"},
        {"outcome": "blocked", "teardown": Account(uid="1", actor="Bob", went=[seen])},
        {"outcome": "deleted", "teardown": Account(uid="1", went=[Item(kind="Service", name="web", earlier=True)])},
    )

    assert (past.went, past.actor, past.reason) == ([seen], "Bob", "")


def test_runs_that_stored_nothing_are_read_over_several_pages(prefect, monkeypatch):
    flow, target = prefect.post("/flows/", {"name": "delete-cluster"}), f"managed/old-{uuid.uuid4().hex[:8]}"
    endings = [("FAILED", "1"), ("CRASHED", "1"), ("COMPLETED", "1"), ("FAILED", "2"), ("CANCELLED", "3")]
    for type_, uid in endings:
        state = {"type": type_}
        parameters = {"target": target, "options": {"uid": uid}}
        run = prefect.post("/flow_runs/", {"flow_id": flow["id"], "parameters": parameters, "state": state})
        if type_ == "FAILED":
            prefect.post("/artifacts/", {"flow_run_id": run["id"], "type": "result", "data": "not ours"})
            report = {"type": "markdown", "data": "", "description": "The outcome: blocked"}
            prefect.post("/artifacts/", {"flow_run_id": run["id"], **report})
    monkeypatch.setattr(runs, "PAGE_SIZE", 2)

    with temporary_settings({PREFECT_API_URL: prefect.url}):
        found, has_more = reading.read(target, 5, RunContext(60))
        latest = reading.read(target, 1, RunContext(60))

    words = [[run.word for run in each.runs] for each in found]
    assert (words, has_more) == ([["cancelled"], ["blocked"], ["blocked", "crashed", "deleted"]], False)
    assert latest == (found[:1], True)


def test_a_prefect_that_is_not_there_gives_one_line(teardown, closed_port):
    result = teardown("history", env={"PREFECT_API_URL": closed_port + "/api"})

    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert "does not answer" in result.stderr


@pytest.mark.parametrize(
    ("remedy", "fields"),
    [
        ("run again with --remove-finalizer a/b", ['--remove-finalizer is "Remove Finalizers"']),
        ("give --aws-vpc, or --workload-gone.", ['--aws-vpc is "AWS"', '--workload-gone is "Workload Gone"']),
        ("kubectl --context a delete pod b --force --timeout=1s", []),
    ],
)
def test_a_deployments_run_names_the_field_for_each_option(remedy, fields):
    assert form.fields_in(remedy).rstrip(".").partition(": ")[2].lower() == ", ".join(fields).lower()
