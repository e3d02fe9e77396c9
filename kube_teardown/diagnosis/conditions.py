"""Which of an object's conditions say why it is not going. They are chosen by their words, whoever set them."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from kube_teardown.kube.api import Api
from kube_teardown.kube.objects import Condition, Kind, Object
from kube_teardown.kube.view import View

MOST_QUOTED = 3
_DELETION = re.compile(r"delet|deprovision|drain|detach|terminat|finaliz|remov|destroy|clean.?up", re.IGNORECASE)
_FAILURE = re.compile(r"fail|error|denied|forbidden|unauthori[sz]ed|unable|cannot|could not", re.IGNORECASE)
_TRUE_IS_UNSETTLED = re.compile(r"(ing|InProgress|Failure|Failed|Error|Blocked|Degraded|Stalled|Pressure|Unavailable)$")
"""`Deleting` and `DrainFailed` are news while they are true, `Drained` and `Ready` while they are not."""


class _WithStatus(Object):
    status: Any = None


def read(api: Api, obj: Object, view: View) -> list[Condition]:
    """Reads them afresh, since a step's model of the object may hold none."""
    kind: Kind[Any] = replace(obj.type, model=_WithStatus)
    current = view.get(api, kind, obj.name, obj.namespace)
    return in_status(current.status) if current and current.uid == obj.uid else []


def in_status(status: object) -> list[Condition]:
    """An older API version may carry the newer one's conditions one level down. Those win."""
    if not isinstance(status, dict):
        return []
    lists = (part.get("conditions") for part in (status, *status.values()) if isinstance(part, dict))
    found = (_parsed(entry) for entries in lists if isinstance(entries, list) for entry in entries)
    return list({each.type: each for each in found if each}.values())


def telling(conditions: list[Condition], deleted: datetime | None) -> list[Condition]:
    """The unsettled conditions about the deletion itself, or else those that report trouble with it."""
    unsettled = [each for each in conditions if _is_unsettled(each)]
    named = [each for each in unsettled if _DELETION.search(each.type)]
    return (named or [each for each in unsettled if _reports_trouble(each, deleted)])[:MOST_QUOTED]


def sentence(condition: Condition) -> str:
    """Controllers often fill a field by repeating the one before."""
    _, *said = dict.fromkeys(filter(None, (condition.type, condition.reason, condition.message)))
    return ": ".join((f"{condition.type} is {condition.status}", *said))


def _parsed(entry: object) -> Condition | None:
    try:
        condition = Condition.model_validate(entry)
    except ValidationError:
        return None
    return condition if condition.type and condition.status else None


def _is_unsettled(condition: Condition) -> bool:
    settled = "False" if _TRUE_IS_UNSETTLED.search(condition.type) else "True"
    return condition.status != settled and bool(condition.reason or condition.message)


def _reports_trouble(condition: Condition, deleted: datetime | None) -> bool:
    """A failure from before the deletion is usually one of making the object."""
    changed = condition.last_transition_time
    is_older = deleted and changed and changed.timestamp() < deleted.timestamp()
    is_failure = _FAILURE.search(f"{condition.type} {condition.reason} {condition.message}")
    return bool(condition.message and (_DELETION.search(condition.message) or (is_failure and not is_older)))
