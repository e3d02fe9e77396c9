"""A Gateway's routes with their host names, from which external-dns makes its records."""

from dataclasses import replace

from pydantic import Field

from kube_teardown.kube.core import ROUTES, Route, _RouteSpec


class _Spec(_RouteSpec):
    hostnames: tuple[str, ...] = ()


class HostedRoute(Route):
    spec: _Spec = Field(default_factory=_Spec)

    @property
    def hosts(self) -> list[str]:
        return list(self.spec.hostnames)


HOSTED_ROUTES = tuple(replace(kind, model=HostedRoute) for kind in ROUTES)
