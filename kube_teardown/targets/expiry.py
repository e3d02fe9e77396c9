"""When a cluster expires: at the end of its ttl, or of an extension if that is later.

A time is stored under a key of its own. So a manifest that was saved earlier holds no key whose value has changed
since, and applying it neither conflicts with a later time nor puts an earlier one in its place.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from kube_teardown import durations
from kube_teardown.errors import BadInputError
from kube_teardown.targets import notes
from kube_teardown.targets.formats import EXTENDED_UNTIL
from kube_teardown.targets.stored_record import StoredRecord

ANNOUNCED = notes.PREFIX + "expiry-announced"


def show(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def expires_at(record: StoredRecord[Any]) -> datetime | None:
    """None without a ttl. Raises BadInputError if the ttl or an extension is malformed."""
    ttl, born = record.spec.ttl, record.obj.metadata.creation_timestamp
    if not ttl or not born:
        return None
    return max(born + timedelta(seconds=durations.parse(ttl)), extended_until(record) or born)


def extended_until(record: StoredRecord[Any]) -> datetime | None:
    try:
        return max(extensions(record.annotations).values(), default=None)
    except BadInputError as error:
        raise BadInputError(
            f"{record.obj}: {error}; no sweep takes the cluster until you correct or remove it"
        ) from None


def extensions(annotations: Mapping[str, str]) -> dict[str, datetime]:
    """By their keys."""
    found = {}
    for key in extension_keys(annotations):
        try:
            found[key] = _time(annotations[key])
        except (ValueError, OverflowError):
            raise BadInputError(f"the annotation {key} is no time like 2030-01-31T18:00:00Z") from None
    return found


def extension_keys(annotations: Mapping[str, str]) -> list[str]:
    return _keys(annotations, EXTENDED_UNTIL.key)


def _time(text: str) -> datetime:
    if not (moment := datetime.fromisoformat(text)).tzinfo:
        raise ValueError("it has no time zone")
    return moment.astimezone(UTC)


def extending(annotations: Mapping[str, str], until: datetime) -> dict[str, str | None]:
    """The annotations of a merge patch. It stores the time even beside a later one, which its owner may take back."""
    earlier = (key for key, moment in extensions(annotations).items() if moment <= until)
    return _replacing(earlier, EXTENDED_UNTIL.key, until)


def _replacing(keys: Iterable[str], prefix: str, moment: datetime) -> dict[str, str | None]:
    return {**dict.fromkeys(keys), _key(prefix, moment): show(moment)}


def was_announced(record: StoredRecord[Any], moment: datetime) -> bool:
    return _key(ANNOUNCED, moment) in record.annotations


def note_announced(record: StoredRecord[Any], moment: datetime) -> None:
    annotations = _replacing(_keys(record.annotations, ANNOUNCED), ANNOUNCED, moment)
    record.api.patch(record.obj, {"metadata": {"annotations": annotations}})


def _key(prefix: str, moment: datetime) -> str:
    return f"{prefix}-{moment:%Y%m%dT%H%M%SZ}"


def _keys(annotations: Mapping[str, str], prefix: str) -> list[str]:
    return [key for key in annotations if key.startswith(prefix)]
