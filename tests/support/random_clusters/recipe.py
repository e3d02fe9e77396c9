"""A cluster and the story of its teardown, as plain data that a seed decides.

Things are named by kind and key, as in `Service shop/lb0`. A volume has the key of its claim. `Node 0` and `Machine 0`
are the first of their kind, `record` is the cluster's record, and `twin` a second record of the same cluster.
The Crossplane claim `Database shop/d1` has the composite `XDatabase d1-x`.
"""

from dataclasses import dataclass, field, fields

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
BALANCERS = ("Service", "Ingress", "Gateway")
CONTROLLERS = ("Deployment", "DaemonSet", "Job", "CronJob")
REGISTRY_CLAIM = "openshift-image-registry/images"
UNKEEPABLE = ("Node 0", "Machine 0", "Namespace kube-system", "record")
MANAGED = ("Instance", "Topic", "Queue", "ResourceGroup")
"""Each object of these kinds owns one thing outside the cluster."""
OPERATED = ("Database", "XDatabase", *MANAGED)
EXTERNAL, RETAINED = "delete_external_resources", "delete_retained"


@dataclass
class Recipe:
    """Its `repr` can be pasted into a test, and cut down there."""

    record: str = "managed"
    aws: bool = False
    machines: int = 1
    other_cloud: str = ""
    """`gcp` or `azure`, in place of `aws`."""
    parts: dict = field(default_factory=dict)
    """The traits of each thing to make, by its name."""
    owners: list = field(default_factory=list)
    """Pairs of an owner and its dependent."""
    signs: list = field(default_factory=list)
    """Each is a name, `keep` or `protect`, `annotations` or `labels`, and a value."""
    options: dict = field(default_factory=dict)
    first_options: dict = field(default_factory=dict)
    """Given only until the first interruption."""
    later_options: dict = field(default_factory=dict)
    """Given only after it."""
    neighbour: str = ""
    """`apart`, or `same-vpc`: in the same network, and on Azure in the same resource group."""
    cloud_name: str = ""
    """A wrong one, which the user corrects once it is refused."""
    interruptions: list = field(default_factory=list)
    """Each has one of `stop_at`, `steps` and `stuck`, and what the user does afterwards."""

    def __repr__(self):
        lines = []
        for name, value in ((each.name, getattr(self, each.name)) for each in fields(self)):
            if value and isinstance(value, dict):
                lines += [f"{name}={{", *(f"    {key!r}: {entry!r}," for key, entry in value.items()), "},"]
            elif value and isinstance(value, list):
                lines += [f"{name}=[", *(f"    {entry!r}," for entry in value), "],"]
            elif value:
                lines.append(f"{name}={value!r},")
        return "\n    ".join(["Recipe(", *lines]) + "\n)"

    @property
    def cloud(self):
        return "aws" if self.aws else self.other_cloud or None

    def names(self, *kinds):
        """Of the parts, and of what controllers make for them."""
        names = [each for name, traits in self.parts.items() for each in _with_offspring(name, traits)]
        return [name for name in names if not kinds or kind_in(name) in kinds]


def kind_in(name):
    return name.partition(" ")[0]


def key_in(name):
    return name.partition(" ")[2]


def composite_of(key):
    return f"{key.partition('/')[2]}-x"


def _with_offspring(name, traits):
    kind, key = kind_in(name), key_in(name)
    pods, claims = [], []
    if kind == "Disk":
        return []
    if kind == "Database":
        return [name, f"XDatabase {composite_of(key)}"]
    if kind == CLAIM or traits.get("claimed"):
        claims = [key]
    elif kind == "StatefulSet":
        pods, claims = [f"Pod {key}-0"], [f"{key.replace('/', '/data-')}-0"]
    elif traits.get("ephemeral"):
        claims = [f"{key}-scratch"]
    return list(dict.fromkeys([name, *pods, *(f"{each} {claim}" for claim in claims for each in (CLAIM, VOLUME))]))
