"""How one external-dns in the cluster is set up: whose mark it writes, under which name, and in which zones."""

import re
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, ConfigDict

from kube_teardown.clouds.dns.records import Zone, is_within, plain
from kube_teardown.kube.deployments import UNREADABLE, Container, Deployment

PROGRAM = re.compile(r"(.*/)?external-?dns(-rhel\d+|-fips)?([:@][^/]*)?")
"""Matches its image, and its command. Its operator and its providers' webhooks have longer names."""
SINGLE = {
    "provider": "provider",
    "registry": "registry",
    "owner": "txt-owner-id",
    "prefix": "txt-prefix",
    "suffix": "txt-suffix",
    "wildcard": "txt-wildcard-replacement",
    "regex": "regex-domain-filter",
    "regex_out": "regex-domain-exclusion",
    "zone_type": "{provider}-zone-type",
    "role": "{provider}-assume-role",
    "annotations": "annotation-prefix",
}
SEVERAL = {
    "domains": "domain-filter",
    "domains_out": "exclude-domains",
    "zone_ids": "zone-id-filter",
    "zone_tags": "{provider}-zone-tags",
    "profiles": "{provider}-profile",
}
"""With SINGLE, the flag behind each field. A provider's own flags begin with its name.

No other flag's value is ever taken, since it may be a secret.
"""


class Settings(BaseModel):
    """The defaults are external-dns's own. The fields' names are stored in records."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    at: str = ""
    """Its Deployment's `namespace/name`."""
    unknown: str = ""
    """Why its mark is not known. No other field then counts."""
    provider: str = ""
    registry: str = "txt"
    owner: str = "default"
    prefix: str = ""
    suffix: str = ""
    wildcard: str = ""
    encrypts: bool = False
    domains: tuple[str, ...] = ()
    domains_out: tuple[str, ...] = ()
    regex: str = ""
    regex_out: str = ""
    zone_ids: tuple[str, ...] = ()
    zone_type: str = ""
    zone_tags: tuple[str, ...] = ()
    role: str = ""
    profiles: tuple[str, ...] = ()
    annotations: str = ""

    def __str__(self) -> str:
        return f"external-dns {self.at}".strip()

    def takes_name(self, name: str) -> bool:
        if self.regex or self.regex_out:
            return bool(re.search(self.regex, name)) and not (self.regex_out and re.search(self.regex_out, name))
        is_chosen = not self.domains or any(_passes(name, each) for each in self.domains)
        return is_chosen and not any(_passes(name, each) for each in self.domains_out)

    def takes_zone(self, zone: Zone) -> bool:
        """Whether it may write there, as far as can be told without the zone's tags."""
        domains = () if self.regex or self.regex_out else [plain(each).lstrip(".") for each in self.domains]
        return (
            self.zone_type in ("", "private" if zone.is_private else "public")
            and (not self.zone_ids or f"/hostedzone/{zone.id}".endswith(self.zone_ids))
            and (not domains or any(is_within(zone.name, each) or is_within(each, zone.name) for each in domains))
        )

    def takes_tags(self, tags: Mapping[str, str]) -> bool:
        wanted = ([part.strip() for part in each.partition("=")] for each in self.zone_tags)
        return all(key in tags and value in ("", tags[key]) for key, _, value in wanted)


def _passes(name: str, domain_filter: str) -> bool:
    """A filter that begins with a dot takes only the names below it."""
    domain = plain(domain_filter)
    return name.endswith(domain) if domain.startswith(".") else is_within(name, domain)


def runs_it(deployment: Deployment) -> bool:
    return bool(_containers(deployment))


def settings_in(deployment: Deployment) -> Iterator[Settings]:
    """Leaves out an instance that only pretends to write."""
    at = f"{deployment.namespace}/{deployment.name}"
    for container in _containers(deployment):
        if unknown := _why_unknown(container):
            yield Settings(at=at, unknown=unknown)
        elif not _is_on(container, "dry-run"):
            given = {field: _given(container, flag) for field, flag in _flags(container).items()}
            fields = {field: values[-1] if field in SINGLE else values for field, values in given.items() if values}
            encrypts = _is_on(container, "txt-encrypt-enabled")
            yield Settings.model_validate({"at": at, "encrypts": encrypts, **fields})


def _containers(deployment: Deployment) -> list[Container]:
    """Goes by the image, or for a renamed image by the label."""
    containers = deployment.containers
    by_image = [each for each in containers if PROGRAM.fullmatch(each.image)]
    if by_image or deployment.labels.get("app.kubernetes.io/name") != "external-dns":
        return by_image
    return [each for each in containers if _given(each, "provider")] or list(containers[:1])


def _why_unknown(container: Container) -> str:
    is_wrapped = container.command and not PROGRAM.fullmatch(container.command[0])
    if is_wrapped or any(word.startswith("@") for word in container.args):
        return "a script or a file gives it its flags"
    for flag in (*_flags(container).values(), "dry-run"):
        values = _given(container, flag)
        may_be_imported = container.env_from and not values and flag in ("provider", "txt-owner-id")
        if may_be_imported or any(UNREADABLE in value or "$(" in value for value in values):
            return f"its --{flag} may come from a Secret or a ConfigMap, which is not read"
        if flag.startswith("regex") and not all(map(_compiles, values)):
            return f"its --{flag} is not understood"
    if _given(container, "kubeconfig") or _given(container, "server"):
        return "it may watch another cluster"
    return "" if _given(container, "provider") else "it names no provider"


def _flags(container: Container) -> dict[str, str]:
    provider = "".join(_given(container, "provider")[-1:])
    return {field: flag.format(provider=provider) for field, flag in (SINGLE | SEVERAL).items()}


def _given(container: Container, flag: str) -> list[str]:
    """A flag wins over its variable, in which each line is a value."""
    values = container.flag(f"--{flag}") or (container.variable(_variable(flag)) or "").splitlines()
    return [value for value in values if value]


def _is_on(container: Container, flag: str) -> bool:
    values = container.flag(f"--{flag}") or _given(container, flag)
    return bool(values) and values[-1].lower() not in ("false", "f", "0") and not container.flag(f"--no-{flag}")


def _variable(flag: str) -> str:
    return "EXTERNAL_DNS_" + flag.upper().replace("-", "_")


def _compiles(pattern: str) -> bool:
    """Go's named classes compile here too, but mean something else."""
    try:
        return "[:" not in pattern and bool(re.compile(pattern))
    except re.error:
        return False
