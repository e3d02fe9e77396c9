"""What Prefect's form needs of a JSON schema. A form is checked against it, and shows each error at its field."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import CoreSchema

from kube_teardown import durations

Schema = dict[str, Any]
_LIMITS = ("pattern", "minLength", "maxLength", "minimum")
"""The old UI leaves these out of the schema that it has a form checked against, unless they stand in `allOf`."""


@dataclass(frozen=True)
class Shown:
    """Annotates a string with a pattern for the form alone. What gets past the form is refused in better words."""

    pattern: str
    words: str
    """The form's error quotes the pattern, so that begins with these, as an alternative that matches nothing."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Callable[[CoreSchema], Schema]) -> Schema:
        return handler(schema) | {"allOf": [{"pattern": f"{self.words} ^|{self.pattern}"}]}


_UNITS = durations.PATTERN.removeprefix("^")
DURATION = Shown("^(?=.*[1-9])" + _UNITS, "a duration such as 90s, 10m or 1h30m")
DURATION_OR_ZERO = Shown("^0[dhms]?$|" + DURATION.pattern, "0, or " + DURATION.words)


def with_checked_limits(field: Schema) -> None:
    if limits := {key: field.pop(key) for key in _LIMITS if key in field}:
        field["allOf"] = [*field.get("allOf", ()), limits]


def with_plain_fields(schema: Schema) -> None:
    """Makes each optional string one field, where the form would show the tabs "str" and "None".

    Prefect takes null for any field that is not required and has no default.
    """
    for field in schema["properties"].values():
        match field.get("anyOf"):
            case [{"type": "string"} as text, {"type": "null"}]:
                del field["anyOf"], field["default"]
                field.update(text)
                if choices := field.pop("enum", None):
                    # A list to pick from would have to hold null, which neither UI can show.
                    field["allOf"] = [{"if": {"type": "string"}, "then": {"enum": choices}}]
                    field["description"] += f" One of: {', '.join(choices)}."
        with_checked_limits(field)
