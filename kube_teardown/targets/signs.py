"""The signs `keep` and `protect`, which users put on objects, and the refusals that they lead to."""

import json
from collections.abc import Mapping
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from kube_teardown.errors import RefusedError
from kube_teardown.kube.objects import Object
from kube_teardown.tables import order
from kube_teardown.targets.notes import KEPT_STEPS, PREFIX

PROTECT = PREFIX + "protect"
KEEP = PREFIX + "keep"
RETAIN_AND_KEEP = json.dumps(
    {"metadata": {"annotations": {KEEP: "true"}}, "spec": {"persistentVolumeReclaimPolicy": "Retain"}},
    separators=(",", ":"),
)
"""The patch that we advise for keeping a volume's disk. With `Retain` alone, --delete-retained might take it."""
AUTO = PREFIX + "auto"
"""The label by which a record that is not ours allows unattended runs."""


@lru_cache(4096)
def meant_by(key: str) -> str:
    """Corrects a misspelt key for keep, protect or kept-steps. Returns any other key as it is."""
    prefix, _, name = key.lower().rpartition("/")
    if "teardown" not in prefix and SequenceMatcher(None, prefix, PREFIX).ratio() < 0.85:
        return key
    names = ["keep", "protect", "kept-steps"]
    close = [each for each in names if name.startswith(each)] or get_close_matches(name, names, 1, 0.75)
    return PREFIX + close[0] if close else key


def sign(obj: Object, key: str) -> str:
    """Where the key is set, or empty. A label, a misspelt key and any value but "false" count too."""
    for where, values in (("annotation", obj.annotations), ("label", obj.labels)):
        for found, value in values.items():
            if meant_by(found) == key and value.strip().lower() != "false":
                return f"the {where} {found}"
    return ""


def is_set(obj: Object, key: str) -> bool:
    return bool(sign(obj, key))


def keep_sign(obj: Object) -> str:
    return sign(obj, KEEP)


def is_signed(obj: Object) -> bool:
    """Whether it has `keep` or `protect`."""
    return is_set(obj, KEEP) or is_set(obj, PROTECT)


def unclear_choice(annotations: Mapping[str, str], labels: Mapping[str, str]) -> str:
    """Why a choice to keep, on what stands for a whole cluster, cannot be obeyed. Empty if there is none such."""
    how = f"the annotation {KEPT_STEPS.key} takes {' and '.join(order.keepable())}, each on a line of its own"
    if unknown := KEPT_STEPS.read(annotations) - set(order.keepable()):
        return f"{min(unknown)[:80]!r} is no step that can be kept: {how}"
    for key, value in (*labels.items(), *annotations.items()):
        if meant_by(key) == KEEP and value.strip().lower() != "false":
            return f"{key} would keep nothing here: did you mean {PROTECT}? To keep all of a kind, {how}"
        if meant_by(key) == KEPT_STEPS.key and (key != KEPT_STEPS.key or key in labels):
            return f"{key} would keep nothing as it is written: {how}"
    return ""


def refuse_if_protected(obj: Object) -> None:
    if found := sign(obj, PROTECT):
        raise RefusedError(f"{obj} is protected by {found}; remove that to go on").because("protected")


def refuse_if_signed(obj: Object) -> None:
    """Refuses for `protect` on an object that stands for a whole cluster, and for `keep`, which means nothing there."""
    refuse_if_protected(obj)
    if mistake := unclear_choice(obj.annotations, obj.labels):
        raise RefusedError(f"{obj}: {mistake}")
