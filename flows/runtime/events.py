"""Our Prefect events. Their names and payloads are a contract with users' automations."""

from collections.abc import Sequence
from typing import Any, Literal

from prefect.events import Event, emit_event

from kube_teardown import text
from kube_teardown.report import CALLED_OFF, Item, Report, Resource
from kube_teardown.targets.stored_record import StoredRecord

DELETE_REQUESTED = "kube-teardown.cluster.delete-requested"
EXPIRING = "kube-teardown.cluster.expiring"
REFUSED = "kube-teardown.sweep.refused"
MOST_LISTED = 20
Subject = Literal["cluster", "machine"]


def delete_request(record: StoredRecord[Any]) -> Event:
    target = str(record.target)
    return _unsent(DELETE_REQUESTED, _resource("cluster", target), {"target": target, "uid": record.obj.uid})


def expiring(record: StoredRecord[Any], expires_at: str, seconds: int, command: str) -> None:
    target, obj = str(record.target), record.obj
    payload = {"target": target, "uid": obj.uid, "labels": obj.labels, "expires_at": expires_at, "command": command}
    emit_event(EXPIRING, _resource("cluster", target), payload={**payload, "expires_in_seconds": seconds})


def ended(subject: Subject, report: Report) -> None:
    blockers = [blocker.sentence for step in report.steps for blocker in step.blockers]
    account, seen = report.teardown, (each for step in report.steps for each in step.resources)
    kept: Sequence[Item | Resource] = account.kept if account else [each for each in seen if each.action == "keep"]
    payload = {
        "target": report.target,
        "outcome": report.outcome,
        "exit_code": report.exit_code,
        "left_over": report.left_over,
        "message": text.line(report.message),
        "cause": report.cause,
        "reason": text.line(report.reason),
        "actor": text.line(report.actor),
        "via": report.via,
        "flow_run_id": report.flow_run_id,
        "kept": [_named(each) for each in kept if not each.left_over][:MOST_LISTED],
        "left": [_named(each) for each in kept if each.left_over][:MOST_LISTED],
        "teardown": account and account.model_dump(mode="json", exclude={"went", "kept"}),
        "blockers": [text.line(sentence) for sentence in blockers[:MOST_LISTED]],
        "not_checked": [text.line(item) for item in report.not_checked[:MOST_LISTED]],
    }
    emit_event(f"kube-teardown.{subject}.{_name(report)}", _resource(subject, report.target), payload=payload)


def _name(report: Report) -> str:
    """The outcome, except where that would raise a false alarm or announce a deletion that never was."""
    if report.cause in CALLED_OFF:
        return "cancelled"
    return "not-found" if (report.outcome, report.cause) == ("deleted", "not-found") else report.outcome


def _named(resource: Item | Resource) -> dict[str, str]:
    fields = resource.model_dump(include={"kind", "namespace", "name", "external_id", "reason"})
    return {name: text.line(value) for name, value in fields.items()}


def refused(message: str) -> None:
    event = refusal(message)
    emit_event(event.event, event.resource.root, payload=event.payload)


def refusal(message: str) -> Event:
    return _unsent(REFUSED, {"prefect.resource.id": "kube-teardown.sweep"}, {"message": text.line(message)})


def _unsent(name: str, resource: dict[str, str], payload: dict[str, str]) -> Event:
    return Event.model_validate({"event": name, "resource": resource, "payload": payload})


def _resource(subject: Subject, target: str) -> dict[str, str]:
    return {"prefect.resource.id": f"kube-teardown.{subject}.{target}", "prefect.resource.name": target}
