"""A cluster and the story of its teardown, as plain data that a seed decides.

Things are named by kind and key, as in `Service shop/lb0`. A volume has the key of its claim. `Node 0` and `Machine 0`
are the first of their kind, `record` is the cluster's record, and `twin` a second record of the same cluster.
"""

import random
from dataclasses import dataclass, field, fields

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
BALANCERS = ("Service", "Ingress", "Gateway")
CONTROLLERS = ("Deployment", "DaemonSet", "Job", "CronJob")
REGISTRY_CLAIM = "openshift-image-registry/images"
UNKEEPABLE = ("Node 0", "Machine 0", "Namespace kube-system", "record")
STEPS = ("load-balancers", "volumes", "image-registry", "credentials-requests", "nodes")


@dataclass
class Recipe:
    """Its `repr` can be pasted into a test, and cut down there."""

    record: str = "managed"
    aws: bool = False
    machines: int = 1
    parts: dict = field(default_factory=dict)
    """The traits of each thing to make, by its name."""
    owners: list = field(default_factory=list)
    """Pairs of an owner and its dependent."""
    signs: list = field(default_factory=list)
    """Each is a name, `keep` or `protect`, `annotations` or `labels`, and a value."""
    options: dict = field(default_factory=dict)
    neighbour: str = ""
    """`apart`, or `same-vpc`."""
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

    def names(self, *kinds):
        """Of the parts, and of what controllers make for them."""
        names = [each for name, traits in self.parts.items() for each in _with_offspring(name, traits)]
        return [name for name in names if not kinds or kind_in(name) in kinds]


def kind_in(name):
    return name.partition(" ")[0]


def key_in(name):
    return name.partition(" ")[2]


def _with_offspring(name, traits):
    kind, key = kind_in(name), key_in(name)
    pods, claims = [], []
    if kind == "Disk":
        return []
    if kind == CLAIM or traits.get("claimed"):
        claims = [key]
    elif kind == "StatefulSet":
        pods, claims = [f"Pod {key}-0"], [f"{key.replace('/', '/data-')}-0"]
    elif traits.get("ephemeral"):
        claims = [f"{key}-scratch"]
    return list(dict.fromkeys([name, *pods, *(f"{each} {claim}" for claim in claims for each in (CLAIM, VOLUME))]))


def draw(seed):
    return _Dice(seed).recipe()


class _Dice(random.Random):
    def recipe(self):
        self.made = recipe = Recipe(self.choice(["managed", "managed", "context"]), self.odds(0.4), self.randint(1, 2))
        self._add_balancers()
        self._add_storage()
        self._add_the_rest()
        self._add_owners()
        recipe.signs = [self._keep() for _ in range(self.randint(1, 4))]
        recipe.signs += [self._veto()] if self.odds(0.15) else []
        odds = {"keep_volumes": 0.12, "keep_load_balancers": 0.12, "delete_orphan_disks": 0.5 * recipe.aws}
        recipe.options = {option: True for option, chance in odds.items() if self.odds(chance)}
        if self.odds(0.6 if recipe.aws else 0.15):
            recipe.neighbour = "same-vpc" if recipe.aws and self.odds(0.7) else "apart"
        if recipe.aws and self.odds(0.2):
            recipe.cloud_name = "ci-12" if recipe.neighbour else "ci-2"
        if recipe.record == "managed" and self.odds(0.08):
            recipe.signs.append(self._sign("twin", "protect"))
        recipe.interruptions = [self._interruption() for _ in range(self.choice([0, 0, 1, 1, 1, 2]))]
        return recipe

    def odds(self, chance):
        return self.random() < chance

    def _add(self, kind, prefix, namespace="", **traits):
        namespace = namespace or self.choice(["shop", "shop", "shop", "blog"])
        name = f"{kind} {namespace}/{prefix}{len(self.made.parts)}"
        self.made.parts[name] = {trait: value for trait, value in traits.items() if value}
        return key_in(name)

    def _add_balancers(self):
        for _ in range(self.randint(2, 5)):
            kind = self.choice(["Service", "Service", "Ingress", "Ingress", "Gateway"])
            if kind == "Ingress" and self.odds(0.6):
                self._add(kind, "lb", group="front")
            else:
                self._add(kind, "lb", shares=self.odds(0.35) and "edge")

    def _add_storage(self):
        claims = [self._add(CLAIM, "c", retain=self.odds(0.25)) for _ in range(self.randint(2, 4))]
        for claim in claims:
            namespace = claim.partition("/")[0]
            if self.odds(0.5):
                near = [other for other in claims if other.startswith(namespace) and other != claim and self.odds(0.25)]
                kind = "Pod" if self.odds(0.5) else self.choice(CONTROLLERS)
                self._add(kind, "app", namespace, claims=[key.partition("/")[2] for key in (claim, *near)])
        if self.odds(0.4):
            self._add("Pod", "app", ephemeral=True)
        if self.odds(0.45):
            self._add("StatefulSet", "db", owns_claims=self.odds(0.5))
        for _ in range(self.choice([0, 1, 1, 2])):
            self._add_volume(self.choice(claims) if self.odds(0.75) else "")
        if self.odds(0.35):
            namespace, _, claim = self.choice(claims).partition("/")
            self._add("VolumeSnapshot", "snap", namespace, claim=claim)

    def _add_volume(self, disk_of):
        policy, static = self.choice([("Retain", True), ("Retain", False), ("Delete", True), ("Delete", False)])
        # No driver reclaims a volume that never had a claim.
        claimed = (policy, static) == ("Delete", False) or self.odds(0.5)
        self._add(VOLUME, "v", disk_of=disk_of, policy=policy, static=static, claimed=claimed, in_tree=self.odds(0.4))

    def _add_the_rest(self):
        for _ in range(self.randint(0, 2)):
            self._add("ConfigMap", "map")
        if self.odds(0.45):
            on_claim = self.odds(0.5)
            self.made.parts |= {f"{CLAIM} {REGISTRY_CLAIM}": {}} if on_claim else {}
            self.made.parts["Config cluster"] = {"claim": REGISTRY_CLAIM.partition("/")[2]} if on_claim else {}
        for _ in range(self.choice([0, 0, 1, 2])):
            self._add("CredentialsRequest", "user", self.choice(["shop", "openshift-cloud-credential-operator"]))
        if self.made.aws and self.odds(0.4):
            self._add("Disk", "stray")

    def _add_owners(self):
        recipe = self.made
        owners = [*recipe.names(), "Node 0"]
        owners = [name for name in owners if kind_in(name) not in ("VolumeSnapshot", "CredentialsRequest")]
        links = ("ConfigMap", "StatefulSet", "Pod")
        dependents = recipe.names(*BALANCERS, *links, CLAIM, VOLUME, "VolumeSnapshot", "CredentialsRequest")
        for _ in range(self.randint(1, 4)):
            owner = self.choice(recipe.names(*BALANCERS) if self.odds(0.4) else owners)
            owner = "Node 0" if self.odds(0.1) else owner
            for _ in range(3):
                possible = [name for name in dependents if self._can_own(owner, name)]
                between = [name for name in possible if kind_in(name) in links]
                if not possible:
                    break
                dependent = self.choice(between if between and self.odds(0.4) else possible)
                recipe.owners.append((owner, dependent))
                if kind_in(owner := dependent) not in links:
                    break

    def _can_own(self, owner, dependent):
        is_near = _namespace(owner) in ("", _namespace(dependent))
        return is_near and owner != dependent and (owner, dependent) not in self.made.owners

    def _keep(self):
        recipe = self.made
        entangled = [name for pair in recipe.owners for name in pair if name != "Node 0"]
        wide = ["Namespace blog", "Namespace shop", "StorageClass retain", "StorageClass delete", "IngressClass alb"]
        sparse = recipe.names("Pod", "StatefulSet", "Config", "CredentialsRequest", *CONTROLLERS)
        places = self.choices([entangled, recipe.names(), sparse, wide], [4, 3, 2, 1])[0] or recipe.names()
        return self._sign(self.choice(places), "keep", "false" if self.odds(0.05) else "true")

    def _veto(self):
        if self.odds(0.5):
            return self._sign(self._keep()[0], "protect")
        return self._sign(self.choice(UNKEEPABLE), self.choice(["keep", "protect"]))

    def _sign(self, name, sign, value="true"):
        return name, sign, self.choice(["annotations", "annotations", "labels"]), value

    def _interruption(self):
        how = self.choice(["stop_at", "stop_at", "steps", "stuck"])
        if how == "stop_at":
            event = {"stop_at": self.randint(1, 36)}
        elif how == "steps":
            row = self.sample(STEPS[:3], 3)
            event = {"steps": [*row, *STEPS[3:]][: self.choice([1, 1, 2, 3, 5])]}
        else:
            stuck = self.choice(self.made.names(*BALANCERS, CLAIM))
            event = {"stuck": key_in(stuck), "freed": self.choice(["before the rerun", "during the rerun"])}
        signs = [self._keep() for _ in range(self.choice([0, 1, 2, 3]))]
        signs += [self._sign(stuck, "keep")] if how == "stuck" and self.odds(0.4) else []
        signs += [self._veto()] if self.odds(0.1) else []
        afterwards = {"signs": signs, "fence_down": self.odds(0.3), "new_service": self.odds(0.3)}
        return event | {what: value for what, value in afterwards.items() if value}


def _namespace(name):
    return "" if kind_in(name) == VOLUME else key_in(name).rpartition("/")[0]
