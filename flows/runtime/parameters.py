"""The flows' parameters that name a target, and what a run says of parameters that are not valid."""

import logging
from collections import defaultdict
from typing import Annotated

from prefect.exceptions import ParameterTypeError
from pydantic import Field, WithJsonSchema

from kube_teardown import text
from kube_teardown.form import Shown
from kube_teardown.tables import systems

_NAME = "[-.a-z0-9]+"


def _target_pattern() -> str:
    types = defaultdict(list)
    for entry in systems.with_targets():
        within = f"{_NAME}/" if "/" in entry.form else ""
        types[within + (entry.name_pattern.removeprefix("(?s)") or _NAME)].append(entry.name)
    return "^({})$".format("|".join(f"({'|'.join(names)})/{rest}" for rest, names in types.items()))


_TARGETS = text.either(entry.usage for entry in systems.with_targets())
TargetName = Annotated[
    str,
    Shown(_target_pattern(), "a target such as managed/ci-1234"),
    Field(description=f"The cluster, such as managed/ci-1234. Write {_TARGETS}."),
]
MachineName = Annotated[
    str,
    Shown(f"^({'|'.join(systems.machine_types())})/({_NAME}/)?{_NAME}$", "a machine such as karpenter/default-x7k2p"),
    Field(description=f"TYPE/NAME or TYPE/NAMESPACE/NAME, where TYPE is {text.either(systems.machine_types())}."),
]
Region = Annotated[str, Shown("^[a-z][-a-z0-9]*[0-9]$", "a region such as eu-central-1")]
Count = Annotated[int, Field(ge=1), WithJsonSchema({"type": "integer", "allOf": [{"minimum": 1}]})]


def _in_one_line(record: logging.LogRecord) -> bool:
    """Makes one line of what Prefect logs about parameters that are not valid: a message, or a traceback."""
    parts = (*(record.exc_info or ()), *(record.args if isinstance(record.args, tuple) else ()))
    if error := next((part for part in parts if isinstance(part, ParameterTypeError)), None):
        problems = str(error).replace("Value error, ", "").split("\n - ")
        record.msg, record.args = "Nothing was done: %s", (text.line("; ".join(problems[1:] or problems)),)
        record.exc_info = record.exc_text = None
    return True


for _name in ("prefect.flow_runs", "prefect.engine"):
    logging.getLogger(_name).addFilter(_in_one_line)
