"""One folder for each cloud, named as its field in `CloudSpec`, with `connect` and `NOT_SEARCHED`."""

from collections.abc import Mapping
from importlib import import_module

from kube_teardown.clouds.protocol import Cloud
from kube_teardown.spec import CloudSpec


def connect(spec: CloudSpec, secret: Mapping[str, str] | None) -> Cloud:
    """`secret` is the credentials Secret's data, or None where the record names no Secret."""
    name, settings = next((name, settings) for name, settings in spec if settings)
    cloud: Cloud = import_module(f"{__name__}.{name}").connect(settings, secret)
    return cloud


def not_searched(spec: CloudSpec) -> str:
    """What may hold something of the cluster's and is never looked at, for the report's `not_checked`."""
    name = next(name for name, settings in spec if settings)
    return str(import_module(f"{__name__}.{name}").NOT_SEARCHED)
