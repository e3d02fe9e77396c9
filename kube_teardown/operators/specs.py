"""What can be read from any operator's spec without its schema: deletion protection, keep tags and references."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kube_teardown.kube.objects import Object
from kube_teardown.operators.operator import Obstacle, field

Path = tuple[str, ...]

_PROTECTION = re.compile(r"(enabled?|is)?(deletion|delete|termination)protection(enabled)?|disableapitermination")
_KEEP_TAGS = ("kube-teardown.dev/keep", "kube-teardown.dev/protect", "kube-teardown-keep")
_REFERENCE = re.compile(r"(?!providerConfig|composition|writeConnectionSecret).*(Refs?|References?)|owner")


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, value


def protection(obj: Object) -> Obstacle | None:
    """A field with which the cloud would refuse the deletion for ever."""
    for path, value in _leaves(field(obj, "spec"), ("spec",)):
        if value is True and _PROTECTION.fullmatch(path[-1].lower()):
            pointer = "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path)
            patch = json.dumps([{"op": "replace", "path": pointer, "value": False}], separators=(",", ":"))
            lifting = ("patch", "--type=json", "-p", patch)
            return Obstacle(f"{'.'.join(path)} protects it from deletion", obj, lifting, is_protection=True)
    return None


def keep_tag(obj: Object) -> str:
    """The key of a keep tag that it asks for on its resource, whether tags are a map or a list of keys and values."""
    leaves = dict(_leaves(field(obj, "spec")))
    for path, value in leaves.items():
        key, setting = (
            (value, leaves.get((*path[:-1], "value"))) if path[-1:] == ("key",) else ("".join(path[-1:]), value)
        )
        if key in _KEEP_TAGS and str(setting).strip().lower() != "false":
            return str(key)
    return ""


def references(obj: Object) -> tuple[set[str], set[str]]:
    """The names of the objects that its spec refers to, and all its other texts, any of which may be an outside id."""
    names, texts = set(), set()
    for path, value in _leaves(field(obj, "spec"), ("spec",)):
        if isinstance(value, str) and value:
            if path[-1] == "name" and any(map(_REFERENCE.fullmatch, path)):
                names.add(value)
            elif path[-1] != "name":
                texts.add(value)
    return names, texts
