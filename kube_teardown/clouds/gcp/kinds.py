"""The kinds of resources. The API gives them all one shape, so each is a line in a table."""

from dataclasses import KW_ONLY, dataclass

from kube_teardown.clouds.gcp import paths
from kube_teardown.clouds.resources import Role

GLOBAL, REGIONS, ZONES = "global", "regions", "zones"


@dataclass(frozen=True)
class Kind:
    name: str
    collection: str
    command: str
    """Its group of commands under `gcloud compute`."""
    role: Role = Role.BALANCER_PART
    _: KW_ONLY
    places: tuple[str, ...] = (GLOBAL, REGIONS)
    """Where a cluster's controllers make it."""
    prefixed: str = ""
    """The place in which its permissions have a prefix, as in `globalAddresses` or `regionUrlMaps`."""
    links: tuple[str, ...] = ()
    """The fields, at any depth, that name what it uses."""
    has_labels: bool = False
    in_network_project: bool = False
    """With a Shared VPC, it is in the host project."""

    def permission(self, place: str, verb: str) -> str:
        noun, scope = self.collection, place.partition("/")[0]
        if scope == self.prefixed:
            noun = scope.removesuffix("s") + noun[0].upper() + noun[1:]
        return f"compute.{noun}.{verb}"

    def lists(self, project: str) -> dict[str, str]:
        """The paths that together give all of a project's, each with its permission."""
        plain = {f"projects/{project}/global/{self.collection}": self.permission(GLOBAL, "list")}
        if self.places == (GLOBAL,):
            return plain
        aggregated = {f"projects/{project}/aggregated/{self.collection}": f"compute.{self.collection}.list"}
        return aggregated | plain if self.prefixed == GLOBAL else aggregated


FORWARDING_RULE = Kind(
    "ForwardingRule",
    "forwardingRules",
    "forwarding-rules",
    Role.LOAD_BALANCER,
    prefixed=GLOBAL,
    links=("target", "backendService"),
    has_labels=True,
)
ADDRESS = Kind("Address", "addresses", "addresses", Role.ADDRESS, prefixed=GLOBAL, has_labels=True)
TARGET_POOL = Kind("TargetPool", "targetPools", "target-pools", places=(REGIONS,), links=("healthChecks", "backupPool"))
HTTP_PROXY = Kind("TargetHttpProxy", "targetHttpProxies", "target-http-proxies", prefixed=REGIONS, links=("urlMap",))
HTTPS_PROXY = Kind(
    "TargetHttpsProxy",
    "targetHttpsProxies",
    "target-https-proxies",
    prefixed=REGIONS,
    links=("urlMap", "sslCertificates"),
)
CERTIFICATE = Kind("SslCertificate", "sslCertificates", "ssl-certificates", prefixed=REGIONS)
URL_MAP = Kind("UrlMap", "urlMaps", "url-maps", prefixed=REGIONS, links=("defaultService", "service", "backendService"))
BACKEND_SERVICE = Kind(
    "BackendService", "backendServices", "backend-services", prefixed=REGIONS, links=("group", "healthChecks")
)
HEALTH_CHECK = Kind("HealthCheck", "healthChecks", "health-checks", prefixed=REGIONS)
HTTP_HEALTH_CHECK = Kind("HttpHealthCheck", "httpHealthChecks", "http-health-checks", places=(GLOBAL,))
ENDPOINT_GROUP = Kind("NetworkEndpointGroup", "networkEndpointGroups", "network-endpoint-groups", places=(ZONES,))
INSTANCE_GROUP = Kind("InstanceGroup", "instanceGroups", "instance-groups unmanaged", places=(ZONES,))
FIREWALL = Kind("Firewall", "firewalls", "firewall-rules", places=(GLOBAL,), in_network_project=True)
ROUTE = Kind("Route", "routes", "routes", Role.OTHER, places=(GLOBAL,), in_network_project=True)
DISK = Kind("Disk", "disks", "disks", Role.DISK, places=(REGIONS, ZONES), has_labels=True)
INSTANCE = Kind("Instance", "instances", "instances", Role.INSTANCE, places=(ZONES,))

KINDS = (
    FORWARDING_RULE,
    ADDRESS,
    TARGET_POOL,
    HTTP_PROXY,
    HTTPS_PROXY,
    CERTIFICATE,
    URL_MAP,
    BACKEND_SERVICE,
    HEALTH_CHECK,
    HTTP_HEALTH_CHECK,
    ENDPOINT_GROUP,
    INSTANCE_GROUP,
    FIREWALL,
    ROUTE,
    DISK,
    INSTANCE,
)
BY_COLLECTION = {kind.collection: kind for kind in KINDS}


def of(id: str) -> Kind:
    return BY_COLLECTION[paths.collection(id)]


def to_follow(place: str) -> str:
    """The permission to read an operation in this place."""
    return f"compute.{place.partition('/')[0].removesuffix('s')}Operations.get"
