"""Resource ids. Azure keeps the case in which one was first written, and ignores it when comparing."""

GROUP = "Microsoft.Resources/resourceGroups"
SUBSCRIPTION = "Microsoft.Resources/subscriptions"


def same(one: str, other: str) -> bool:
    return one.lower() == other.lower()


def within(id: str, scope: str) -> bool:
    """Whether the id is the scope itself, or lies below it."""
    return f"{id}/".lower().startswith(f"{scope}/".lower())


def name_of(id: str) -> str:
    return id.rpartition("/")[2]


def subscription_of(id: str) -> str:
    return id.split("/")[2]


def group_of(id: str) -> str:
    """The id of the resource group."""
    return "/".join(id.split("/")[:5])


def top_of(id: str) -> str:
    """The id of the resource that lies directly in the group."""
    return "/".join(id.split("/")[:9])


def parent_of(id: str) -> str:
    """The scope that holds it: a resource, a group or a subscription."""
    parts = id.split("/")[:-2]
    return "/".join(parts[:-2] if len(parts) > 2 and same(parts[-2], "providers") else parts)


def type_of(id: str) -> str:
    """Such as `Microsoft.Network/routeTables/routes`. The path of a list gives the type of its items."""
    parts = id.split("/")[1:]
    starts = [at for at in range(0, len(parts) - 1, 2) if same(parts[at], "providers")]
    if not starts:
        return f"Microsoft.Resources/{parts[(len(parts) - 1) // 2 * 2]}"
    return "/".join((parts[starts[-1] + 1], *parts[starts[-1] + 2 :: 2]))


def is_a(id: str, type: str) -> bool:
    return same(type_of(id), type)


def is_list(path: str) -> bool:
    return path.count("/") % 2 == 1
