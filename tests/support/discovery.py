"""Checks calls of the Compute API against Google's discovery document. It shares nothing with the stand-in."""

import json
import re
from functools import cache

_TEXT = {"string": ".*", "boolean": "true|false", "integer": r"-?\d+"}
_FORMATS = {"int64": r"-?\d+", "uint64": r"\d+", "byte": "[-_+/A-Za-z0-9]*=*"}


@cache
def document():
    from googleapiclient.discovery_cache import get_static_doc  # Only the extra `conformance` has it.

    return json.loads(get_static_doc("compute", "v1"))


@cache
def methods():
    """By id, such as `compute.disks.get`."""
    resources = document()["resources"].values()
    return {method["id"]: method for resource in resources for method in resource["methods"].values()}


def method_of(verb, path):
    """The method, and the values of its path's parameters. Of several, it is the one with the fewest."""
    found = [(method, match.groupdict()) for method, pattern in _paths(verb) if (match := pattern.fullmatch(path))]
    return min(found, key=lambda each: len(each[1]), default=(None, {}))


def answered(calls):
    """The ids of the methods that were called with success."""
    return {method_of(call.method, call.path)[0]["id"] for call in calls if call.answer and call.answer.status == 200}


def departures(calls):
    """A line for each way in which a request or its answer is not as the document describes it."""
    return sorted({line for call in calls for line in _departures(call)})


def fields_under(schema):
    """The names of a schema's fields, at any depth."""
    names, seen, waiting = set(), set(), [{"$ref": schema}]
    while waiting:
        part = waiting.pop()
        if (name := part.get("$ref")) and name not in seen:
            seen.add(name)
            part = document()["schemas"][name]
        names.update(part.get("properties", ()))
        waiting += [*part.get("properties", {}).values(), *([part["items"]] if "items" in part else ())]
    return names


@cache
def _paths(verb):
    return [
        (method, re.compile(document()["basePath"] + re.sub(r"\{\+?(\w+)\}", r"(?P<\1>[^/]+)", method["path"])))
        for method in methods().values()
        if method["httpMethod"] == verb
    ]


def _departures(call):
    method, in_path = method_of(call.method, call.path)
    if not method:
        return [f"there is no method {call.method} {call.path}"]
    lines = list(_of_parameters(method, in_path, call.query))
    if "request" in method:
        lines += _of_value("request", method["request"], call.body)
    elif call.body is not None:
        lines.append("it takes no body")
    if call.answer and call.answer.status == 200 and call.answer.body != {}:  # As getXpnHost says "none".
        lines += _of_value("answer", method["response"], call.answer.body)
        if "kind" in document()["schemas"][method["response"]["$ref"]]["properties"] and "kind" not in call.answer.body:
            lines.append("the answer has no kind")
    return [f"{method['id']}: {line}" for line in lines]


def _of_parameters(method, in_path, query):
    known, given = document()["parameters"] | method["parameters"], {**query, **in_path}
    yield from (f"{name} is missing" for name, each in known.items() if each.get("required") and name not in given)
    for name, value in given.items():
        each = known.get(name)
        if not each or (each["location"] == "query") != (name in query):
            yield f"it has no parameter {name}"
        elif not re.fullmatch(each.get("pattern", _TEXT[each["type"]]), value) or value not in each.get(
            "enum", [value]
        ):
            yield f"{name} cannot be {value!r}"


def _of_value(where, schema, value):
    errors = _validator(schema["$ref"]).iter_errors(value)
    return [f"{where}{error.json_path[1:]}: {error.message}" for error in errors]


@cache
def _validator(name):
    from jsonschema import Draft202012Validator

    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()})


@cache
def _definitions():
    return {name: _json_schema(schema) for name, schema in document()["schemas"].items()}


def _json_schema(schema, field=""):
    """Stricter than the document: an object has no field that is not listed, and `kind` has its default."""
    if "$ref" in schema:
        return {"$ref": f"#/$defs/{schema['$ref']}"}
    made = {key: schema[key] for key in ("type", "enum") if schema.get(key, "any") != "any"}
    if pattern := schema.get("pattern") or _FORMATS.get(schema.get("format")):
        made["pattern"] = f"^(?:{pattern})$"
    if field == "kind" and "default" in schema:
        made["const"] = schema["default"]
    if "properties" in schema:
        made["properties"] = {name: _json_schema(each, name) for name, each in schema["properties"].items()}
        made["additionalProperties"] = False
    return made | {key: _json_schema(schema[key]) for key in ("items", "additionalProperties") if key in schema}
