"""Azure's API as Microsoft's SDK describes it. The SDK is generated from the API's specification.

Its models are read as they are. Its operations are code, so their paths, statuses and models are read from the source.
"""

import importlib
import importlib.util
import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

_WITH_MANY_VERSIONS = ("compute", "resource.resources", "resource.locks", "resource.subscriptions")
_PLAIN = {"str": str, "int": int, "bool": bool, "float": (int, float), "iso-8601": str, "object": object}
_PAGE_TOKEN = "$skiptoken"
"""It is in the link to the next page, which a client follows as it is."""


@dataclass(frozen=True)
class Field:
    type: str
    """In the SDK's spelling: a plain type, a model's name, `[ITEM]` or `{VALUE}`."""
    rules: dict
    choices: tuple


@dataclass(frozen=True)
class Operation:
    models: object
    method: str
    path: re.Pattern
    version: str
    query: frozenset
    statuses: tuple
    takes: str
    gives: str


def operation_for(method, path, version):
    """None if that version of the API has no such operation."""
    versioned = (f"azure.mgmt.{each}.v{version.replace('-', '_')}" for each in _WITH_MANY_VERSIONS)
    packages = filter(importlib.util.find_spec, ("azure.mgmt.network", *versioned))
    found = (each for package in packages for each in _operations(package))
    return next((e for e in found if (e.method, e.version) == (method, version) and e.path.fullmatch(path)), None)


def faults_in(calls):
    """Where these calls to Resource Manager, or their answers, depart from the API."""
    links = {link for call in calls if call.answer for link in call.answer.headers.values()}
    faults = []
    for call in calls:
        is_a_poll = call.method == "GET" and any(f"{call.path}?" in link for link in links)
        if call.path.startswith("/subscriptions") and not is_a_poll:
            faults += (f"{call.method} {call.path}: {fault}" for fault in _faults_of(call))
    return faults


def _faults_of(call):
    version, answer = call.query.get("api-version", ""), call.answer
    if not (operation := operation_for(call.method, call.path, version)):
        yield f"version {version} has no such operation"
        return
    yield from (f"unknown parameter {name}" for name in call.query.keys() - operation.query - {_PAGE_TOKEN})
    if operation.takes:
        yield from mismatches(operation.models, operation.takes, call.body, "request")
    elif call.body is not None:
        yield "it takes no body"
    if answer.status >= 400:
        yield from mismatches(_models("azure.mgmt.network"), "CloudErrorBody", answer.body.get("error"), "error")
    elif answer.status not in operation.statuses:
        yield f"status {answer.status} is none of {operation.statuses}"
    elif operation.gives:
        yield from mismatches(operation.models, operation.gives, answer.body, "answer")
    elif answer.body is not None:
        yield "it gives no body"


def mismatches(models, type, value, where):
    if type in _PLAIN:
        if not isinstance(value, _PLAIN[type]) or (type == "int" and isinstance(value, bool)):
            yield f"{where} is not of type {type}"
        elif type == "iso-8601":
            datetime.fromisoformat(value)
    elif not isinstance(value, list if type[0] == "[" else dict):
        yield f"{where} is not of type {type}"
    elif type[0] in "[{":
        for key, each in enumerate(value) if type[0] == "[" else value.items():
            yield from mismatches(models, type[1:-1], each, f"{where}[{key}]")
    else:
        yield from _model_mismatches(models, fields_of(models, type), value, where)


def _model_mismatches(models, fields, value, where):
    given = flattened(value, fields)
    yield from (f"{where}.{key} is missing" for key in fields.keys() - given if fields[key].rules.get("required"))
    for key, each in given.items():
        if not (field := fields.get(key)):
            yield f"{where}.{key} is unknown"
        elif field.choices and isinstance(each, str) and each not in field.choices:
            yield f"{where}.{key} is {each!r}, and none of {field.choices}"
        else:
            yield from mismatches(models, field.type, each, f"{where}.{key}")


def flattened(value, fields):
    """Most models list what is under `properties` among their own fields, as `properties.NAME`."""
    if "properties" in fields or not isinstance(inner := value.get("properties"), dict):
        return value
    own = {key: each for key, each in value.items() if key != "properties"}
    return own | {f"properties.{key}": each for key, each in inner.items()}


@cache
def fields_of(models, name):
    """By their names in JSON."""
    model, fields = getattr(models, name), {}
    for attribute, entry in model._attribute_map.items():
        enum = re.search(rf":vartype {attribute}: str or\s+~[\w.]+\.(\w+)", model.__doc__)
        choices = tuple(each.value for each in getattr(models, enum[1])) if enum else ()
        fields[entry["key"]] = Field(entry["type"], getattr(model, "_validation", {}).get(attribute, {}), choices)
    return fields


def names_under(models, type, seen=None):
    """Every name in JSON that occurs at any depth of that type."""
    seen, name = set() if seen is None else seen, type.strip("[]{}")
    if name in seen or not hasattr(models, name):
        return set()
    seen.add(name)
    fields = fields_of(models, name).items()
    return {word for key, field in fields for word in (*key.split("."), *names_under(models, field.type, seen))}


def _models(package):
    return importlib.import_module(f"{package}.models")


@cache
def _operations(package):
    folder = Path(importlib.util.find_spec(package).origin).parent
    source = (folder / "operations" / "_operations.py").read_text(encoding="utf-8")
    head, *classes = re.split(r"(?m)^class ", source)
    builders, found = _functions(head, ""), []
    for methods in (_functions(each, "    ") for each in classes):
        for name, text in methods.items():
            if builder := re.search(r"= (build_\w+)\(", text):
                # A long operation is begun by one method, and its result is read by another.
                text += methods.get("begin" + name.removesuffix("_initial"), "")
                found.append(_operation(_models(package), builders[builder[1]], text))
    return [each for each in found if each]


def _functions(source, indent):
    return {re.match(r"\w+", each)[0]: each for each in re.split(rf"(?m)^{indent}def ", source)[1:]}


def _operation(models, builder, method):
    template = _first(r'"template_url",\s+"(.*?)"', builder)
    if "{resourceProviderNamespace}" in template:  # It stands for any resource, in that resource's own version.
        return None
    path = re.sub(r"\{(\w+)\}", lambda name: ".+" if name[1] == "scope" else "[^/]+", template)
    return Operation(
        models,
        method=_first(r'HttpRequest\(method="(\w+)"', builder),
        path=re.compile(path, re.IGNORECASE),
        version=_first(r'"api-version", "(.*?)"', builder),
        query=frozenset(re.findall(r'_params\["(.*?)"\]', builder)),
        statuses=tuple(map(int, _first(r"status_code not in \[(.*?)\]", method).split(","))),
        takes=_first(r'_serialize\.body\(\s*\w+,\s+"(.*?)"', method),
        gives=_first(r'self\._deserialize\(\s*"(.*?)",\s+pipeline_response', method),
    )


def _first(pattern, text):
    return match[1] if (match := re.search(pattern, text)) else ""
