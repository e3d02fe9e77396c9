"""Our Prefect events. Their names and payloads are a contract with users' automations."""

from typing import Any, Literal

from prefect.events import emit_event

from kube_teardown import text
from kube_teardown.report import Report
from kube_teardown.targets.stored_record import StoredRecord

DELETE_REQUESTED = "kube-teardown.cluster.delete-requested"
REFUSED = "kube-teardown.sweep.refused"
MOST_LISTED = 20
Subject = Literal["cluster", "machine"]


def delete_requested(record: StoredRecord[Any]) -> None:
    target = str(record.target)
    emit_event(DELETE_REQUESTED, _resource("cluster", target), payload={"target": target, "uid": record.obj.uid})


def ended(subject: Subject, report: Report) -> None:
    blockers = [blocker.sentence for step in report.steps for blocker in step.blockers]
    payload = {
        "target": report.target,
        "outcome": report.outcome,
        "exit_code": report.exit_code,
        "left_over": report.left_over,
        "message": text.line(report.message),
        "blockers": [text.line(sentence) for sentence in blockers[:MOST_LISTED]],
        "not_checked": [text.line(item) for item in report.not_checked[:MOST_LISTED]],
    }
    emit_event(f"kube-teardown.{subject}.{report.outcome}", _resource(subject, report.target), payload=payload)


def refused(message: str) -> None:
    emit_event(REFUSED, {"prefect.resource.id": "kube-teardown.sweep"}, payload={"message": text.line(message)})


def _resource(subject: Subject, target: str) -> dict[str, str]:
    return {"prefect.resource.id": f"kube-teardown.{subject}.{target}", "prefect.resource.name": target}
