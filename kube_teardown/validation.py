"""Pydantic's errors, said as a user would want them."""

import difflib
import re
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from kube_teardown.spec import NAME


def explain(error: ValidationError, model: type[BaseModel], root: str = "") -> str:
    """The error as one line. It never quotes a value, which might be a secret in the wrong place."""
    problems = error.errors(include_input=False)
    # A misspelt field is also a missing one, and the first of these is the cause.
    problems.sort(key=lambda problem: problem["type"] != "extra_forbidden")
    return "; ".join(_one(problem, model, root) for problem in problems[:5])


def field_name(key: object) -> str:
    """A key as a message may show it. After a slip such as `{token:abc}`, the value is a part of the key."""
    return re.sub(r"(?<=\S)([:= ]).+", r"\1...", str(key), count=1, flags=re.DOTALL)[:80]


def _one(problem: ErrorDetails, model: type[BaseModel], root: str) -> str:
    location = [field_name(part) for part in problem["loc"]]
    path = ".".join(filter(None, (root, *location)))
    match problem["type"]:
        case "extra_forbidden":
            known = _fields(model, location[:-1])
            close = difflib.get_close_matches(location[-1], known, n=1, cutoff=0.5)
            hint = f"did you mean {close[0]}?" if close else f"the fields there are {', '.join(known)}"
            return f"unknown field {path}: {hint}"
        case "missing":
            return f"{path} is missing"
        case "string_type":
            return f"{path} must be text; put it in quotes"
        case "model_type" | "dict_type":
            return f"{path or 'it'} must be a map of fields"
        case "string_pattern_mismatch" if problem["ctx"]["pattern"] == NAME:
            return f"{path} is not valid: a Kubernetes name has only a-z, 0-9, and - or . between them"
        case "string_pattern_mismatch":
            return f"{path} is not valid: it must match {problem['ctx']['pattern']}"
    return f"{path or 'it'}: {problem['msg'].removeprefix('Value error, ')}"


def _fields(model: type[BaseModel], location: list[str]) -> list[str]:
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    if not location:
        return list(fields)
    annotation = fields.get(location[0])
    inner = (t for t in (annotation, *get_args(annotation)) if isinstance(t, type) and issubclass(t, BaseModel))
    return next((_fields(found, location[1:]) for found in inner), [])
