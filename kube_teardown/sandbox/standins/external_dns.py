"""external-dns on Route 53, for Services and Ingresses: aliases to load balancers, each with an owner mark."""

from collections.abc import Iterator, Mapping

from botocore.exceptions import ClientError

from kube_teardown.sandbox.clouds.aws.zone import HostedZone, Record, alias, mark, record, title_of
from kube_teardown.sandbox.objects import Object, dig, key_of, new
from kube_teardown.sandbox.standins.base import RETRY_SECONDS, Item, StandIn
from kube_teardown.sandbox.standins.site import Site

PREFIX = "external-dns.kubernetes.io/"
FLAGS = {"provider": "aws", "policy": "upsert-only"}
ON = "true"
"""The value of a flag that takes none."""


def deployment(flags: Mapping[str, str], key: str = "kube-system/external-dns") -> Object:
    """What a teardown reads its settings from. It has no pods."""
    labels = {"app.kubernetes.io/name": "external-dns"}
    arguments = [f"--{flag}" if value == ON else f"--{flag}={value}" for flag, value in (FLAGS | dict(flags)).items()]
    container = {"name": "external-dns", "image": "images.invalid/external-dns:v0.22.0", "args": arguments}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return new("apps/v1", "Deployment", key, {"labels": labels}, spec=spec)


class ExternalDns(StandIn):
    """Of the flags, it obeys `policy`, `txt-owner-id`, `aws-prefer-cname` and a `txt-prefix` with no template."""

    name = "external-dns"
    watches = ("Service", "Ingress")

    def __init__(self, site: Site, zone: HostedZone, flags: Mapping[str, str]):
        super().__init__(site)
        self._zone, self._flags = zone, FLAGS | dict(flags)
        self._owner = self._flags.get("txt-owner-id", "default")

    def changed(self, kind: str, found: Object, gone: bool) -> None:
        self.enqueue("Service", "all")

    def reconcile(self, item: Item, found: Object | None) -> None:
        """Like the real one, under `sync` it deletes whatever has its owner id and is not wanted."""
        wanted = {title_of(each): (each, source) for each, source in self._wanted()}
        present = self._zone.records()
        missing = [pair for title, pair in wanted.items() if title not in present]
        stale = [each for title, each in present.items() if title not in wanted and self._is_marked(each, present)]
        try:
            self._zone.change("CREATE", [new for each, source in missing for new in (each, self._mark(each, source))])
            if self._flags["policy"] == "sync":
                marks = [present[title_of(self._mark(each))] for each in stale]
                self._zone.change("DELETE", [*stale, *marks])
        except ClientError:
            self.site.queue.add(item, RETRY_SECONDS)

    def _wanted(self) -> Iterator[tuple[Record, str]]:
        for kind in self.watches:
            for found in list(self.plane.informer(kind).objects.values()):
                yield from ((each, f"{kind.lower()}/{key_of(found)}") for each in _records_for(found, self._flags))

    def _mark(self, of: Record, source: str = "") -> Record:
        routing = {key: of[key] for key in ("SetIdentifier", "Weight") if key in of}
        name = f"{self._flags.get('txt-prefix', '')}{of['Type'].lower()}-{of['Name']}"
        return mark(name, self._owner, source, **routing)

    def _is_marked(self, listed: Record, present: Mapping[str, Record]) -> bool:
        found = present.get(title_of(self._mark(listed)))
        return bool(found and f"external-dns/owner={self._owner}," in found["ResourceRecords"][0]["Value"])


def _records_for(found: Object, flags: Mapping[str, str]) -> Iterator[Record]:
    given = {key.removeprefix(PREFIX): value for key, value in (dig(found, "metadata", "annotations") or {}).items()}
    names = [*given.get("hostname", "").split(","), *(rule.get("host") for rule in dig(found, "spec", "rules") or ())]
    shown = dig(found, "status", "loadBalancer", "ingress") or [{}]
    target = given.get("target") or shown[0].get("hostname")
    routing: dict[str, object] = {}
    if "set-identifier" in given:
        routing = {"SetIdentifier": given["set-identifier"], "Weight": int(given["aws-weight"])}
    for name in filter(None, names) if target else ():
        if target.endswith(".elb.amazonaws.com") and "aws-prefer-cname" not in flags:
            yield from (alias(name, target, type, **routing) for type in ("A", "AAAA"))
        else:
            yield record(name, "A" if target.replace(".", "").isdigit() else "CNAME", target, **routing)
