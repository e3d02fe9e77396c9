"""How a seed decides a recipe."""

import random
from dataclasses import replace

from tests.support.random_clusters.recipe import (
    BALANCERS,
    CLAIM,
    CONTROLLERS,
    EXTERNAL,
    MANAGED,
    OPERATED,
    REGISTRY_CLAIM,
    RETAINED,
    UNKEEPABLE,
    VOLUME,
    Recipe,
    key_in,
    kind_in,
)

STEPS = ("load-balancers", "volumes", "image-registry", "credentials-requests", "nodes")


def draw(seed, cloud="aws"):
    """For AWS, some seeds have no cloud at all."""
    return _Dice(seed).recipe() if cloud == "aws" else _moved_to(cloud, _Dice(seed).recipe(has_cloud=True))


def _moved_to(cloud, recipe):
    """No name selects a cluster there, and no load balancer's address is shared."""
    parts = {name: {} if kind_in(name) in BALANCERS else traits for name, traits in recipe.parts.items()}
    return replace(recipe, aws=False, other_cloud=cloud, cloud_name="", parts=parts)


class _Dice(random.Random):
    def recipe(self, has_cloud=False):
        self.made = recipe = Recipe(self.choice(["managed", "managed", "context"]), self.odds(0.4), self.randint(1, 2))
        recipe.aws |= has_cloud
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
        if self.odds(0.55):
            self._add_operators()
        if self.odds(0.5):
            self._add_retained()
        for event in recipe.interruptions:
            if "steps" in event:
                event["steps"].insert(self.randint(0, min(3, len(event["steps"]))), "external-resources")
        recipe.options |= {"strict": True} if self.odds(0.6) else {}
        return recipe

    def odds(self, chance):
        return self.random() < chance

    def _add(self, kind, prefix, namespace="", **traits):
        folder = "" if kind == "Instance" else f"{namespace or self.choice(['shop', 'shop', 'shop', 'blog'])}/"
        name = f"{kind} {folder}{prefix}{len(self.made.parts)}"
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

    def _add_operators(self):
        recipe = self.made
        for _ in range(self.choice([1, 1, 2])):
            claim = self._add("Database", "d")
            for _ in range(self.randint(1, 3)):
                self._add_managed(self.choice(["Instance", "Instance", "Topic"]), part_of=claim)
        for _ in range(self.randint(2, 4)):
            self._add_managed(self.choices(MANAGED, [3, 3, 3, 1])[0])
        theirs, relatives = recipe.names(*OPERATED), self._entangle_operators()
        self._sign_some([*theirs, *theirs, *relatives, "Namespace blog"])
        if self.odds(0.8):
            self._time(EXTERNAL)
        if EXTERNAL in recipe.options and self.odds(0.4):
            stuck = self.choice(recipe.names("Database", "XDatabase") if self.odds(0.7) else theirs)
            signs = [self._sign(self.choice(theirs), "keep") for _ in range(self.randint(1, 2))]
            recipe.interruptions[:1] = [{"stuck": key_in(stuck), "freed": "during the rerun", "signs": signs}]

    def _add_managed(self, kind, **traits):
        # Only an earlier one can be referred to, and only ACK's by ACK's.
        peers = self.made.names("Queue") if kind == "Queue" else self.made.names("Instance", "Topic")
        if peers and kind != "ResourceGroup" and self.odds(0.3):
            traits[self.choice(["refers_to", "holds_id_of"])] = self.choice(peers)
        policies = {"Instance": ["Orphan", "Observe", "Orphan, overruled"], "Topic": ["Observe"], "Queue": ["retain"]}
        if kind in policies:
            traits |= {"policy": self.odds(0.3) and self.choice(policies[kind]), "adopted": self.odds(0.12)}
        self._add(kind, "m", **traits)

    def _entangle_operators(self):
        """Adds owner references to and from operators' objects, and returns what is at their other ends."""
        recipe, relatives = self.made, []
        theirs = recipe.names(*OPERATED)
        for _ in range(self.randint(1, 4)):
            own = self.choice(theirs)
            kind = self.choice(["Service", CLAIM, VOLUME, "Pod", "ConfigMap", "Node", self.choice(OPERATED)])
            others = ["Node 0"] if kind == "Node" else recipe.names(kind)
            pairs = [(other, own) for other in others] + [(own, other) for other in others if kind != "Node"]
            if pairs := [pair for pair in pairs if self._can_own(*pair)]:
                recipe.owners.append(pair := self.choice(pairs))
                relatives += [name for name in pair if name not in (own, "Node 0")]
        return relatives

    def _add_retained(self):
        recipe = self.made
        claims = [self._add(CLAIM, "r", retain=True) for _ in range(self.randint(1, 2))]
        if self.odds(0.4):
            self._add_volume(self.choice(claims))
        if self.odds(0.4):
            namespace, _, claim = self.choice(claims).partition("/")
            self._add("Pod", "app", namespace, claims=[claim])
        claims += [self._add(CLAIM, "r", rescued=True)] if self.odds(0.5) else []
        names = [f"{kind} {key}" for key in claims for kind in (CLAIM, VOLUME)]
        names += [f"{VOLUME} {self._add(VOLUME, 'r', released=True)}"] if self.odds(0.5) else []
        owners = ["Node 0", *recipe.names("Service", "Pod", *OPERATED)]
        if self.odds(0.4) and self._can_own(*(pair := (self.choice(owners), self.choice(names)))):
            recipe.owners.append(pair)
        self._sign_some(names)
        self._time(RETAINED)

    def _sign_some(self, names):
        recipe = self.made
        recipe.signs += [self._sign(self.choice(names), "keep") for _ in range(self.choice([0, 0, 1, 1, 2]))]
        recipe.signs += [self._sign(self.choice(names), "protect")] if self.odds(0.08) else []
        for event in recipe.interruptions:
            if self.odds(0.5):
                sign = self._sign(self.choice(names), "protect" if self.odds(0.15) else "keep")
                event["signs"] = [*event.get("signs", ()), sign]

    def _time(self, option):
        recipe = self.made
        times = [recipe.options, recipe.first_options, recipe.later_options]
        self.choice(times if recipe.interruptions else times[:1])[option] = True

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
