"""What a recipe puts to the test, by which a few seeds are chosen to stand for all."""

from tests.support.random_clusters.recipe import BALANCERS, CLAIM, CONTROLLERS, OPERATED, UNKEEPABLE, VOLUME, kind_in

_FAMILIES = {
    **dict.fromkeys(BALANCERS, "a load balancer"),
    **dict.fromkeys((CLAIM, VOLUME), "storage"),
    **dict.fromkeys(("Pod", "StatefulSet", *CONTROLLERS), "a workload"),
    **dict.fromkeys(("Namespace", "StorageClass", "IngressClass"), "a namespace or class"),
    **dict.fromkeys(("Config", "CredentialsRequest"), "an operator's object"),
    **dict.fromkeys(OPERATED, "what owns something outside"),
}


def features_of(recipe):
    features = {f"{recipe.record}, {'with' if recipe.aws else 'without'} AWS", *recipe.options}
    features |= {"a controller" if kind_in(name) in CONTROLLERS else kind_in(name) for name in recipe.parts}
    features |= {trait for traits in recipe.parts.values() for trait in traits}
    features |= {f"owned by a {kind_in(owner)}" for owner, _ in recipe.owners if kind_in(owner) in ("Pod", "Node")}
    if {owner for owner, _ in recipe.owners} & {dependent for _, dependent in recipe.owners}:
        features.add("a chain of owners")
    for owner, dependent in ((kind_in(a) in OPERATED, kind_in(b) in OPERATED) for a, b in recipe.owners):
        features |= {f"an operator's object as {'owner' if owner else 'dependent'}"} if owner != dependent else set()
    features |= {*recipe.first_options, *recipe.later_options}
    features |= {when for when in ("first_options", "later_options") if getattr(recipe, when)}
    if recipe.parts.get("Config cluster"):
        features.add("a registry on a claim")
    if recipe.neighbour:
        features.add(f"neighbour {recipe.neighbour}")
    if recipe.cloud_name:
        features.add("wrong cloud name")
    features |= {what for event in recipe.interruptions for what in event}
    return features | set(
        filter(None, (_use_of(name, sign) for name, sign, _, value in recipe.signs if value == "true"))
    )


def _use_of(name, sign):
    if name == "twin":
        return "twin"
    if sign == "protect":
        return "protect"
    if name in UNKEEPABLE:
        return "keep on what cannot be kept"
    return f"keep on {_FAMILIES[kind_in(name)]}" if kind_in(name) in _FAMILIES else None
