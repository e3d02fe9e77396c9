"""One folder for each cloud, named as its field in `CloudSpec`, with a function `connect`."""

from collections.abc import Mapping
from importlib import import_module

from kube_teardown.clouds.protocol import Cloud
from kube_teardown.spec import CloudSpec


def connect(spec: CloudSpec, secret: Mapping[str, str] | None) -> Cloud:
    """`secret` is the credentials Secret's data, or None where the record names no Secret."""
    name, settings = next((name, settings) for name, settings in spec if settings)
    cloud: Cloud = import_module(f"{__name__}.{name}").connect(settings, secret)
    return cloud
