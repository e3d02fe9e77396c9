"""How a Kubermatic Cluster names a cloud whose library is an extra. That cloud's package has the translation."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from kube_teardown.tables.clouds import CLOUDS

Entry = Mapping[str, Any]
"""What a Cluster has under `spec.cloud.PROVIDER`."""


@dataclass(frozen=True)
class Translation:
    libraries: tuple[str, ...]
    """The modules that the cloud's extra installs."""
    keys: tuple[str, ...]
    """Those of its Secret. Each may stand in the entry instead, and then counts."""
    settings: Callable[[Entry], dict[str, object]]
    """What our own spec would have for that cloud. It is not checked yet."""
    doomed_groups: Callable[[Entry, Collection[str]], frozenset[str]] = lambda entry, finalizers: frozenset()
    """The resource groups that Kubermatic deletes with all that they hold, by the Cluster's finalizers."""

    @cached_property
    def is_installed(self) -> bool:
        try:
            return all(map(find_spec, self.libraries))
        except ImportError:
            return False


def translation(provider: str) -> Translation | None:
    if provider not in CLOUDS or not find_spec(name := f"{CLOUDS[provider]}.kubermatic"):
        return None
    found: Translation = import_module(name).TRANSLATION
    return found
