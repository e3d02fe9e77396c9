"""A filter matches on any of its values. Over a list, such as tag keys, moto asks for all of them."""

from fnmatch import fnmatchcase
from xml.etree import ElementTree

from kube_teardown.sandbox.clouds.aws.calls import Call

TAG_KEYS = "{*}tagSet/{*}item/{*}key"
PATHS = {
    ("DescribeVolumes", "tag-key"): TAG_KEYS,
    ("DescribeSnapshots", "tag-key"): TAG_KEYS,
    ("DescribeSecurityGroups", "tag-key"): TAG_KEYS,
    ("DescribeNetworkInterfaces", "tag-key"): TAG_KEYS,
    ("DescribeNetworkInterfaces", "group-id"): "{*}groupSet/{*}item/{*}groupId",
}


def taken_over(call: Call) -> dict[str, str]:
    """For each filter that moto must not see, such as `Filter.1.`, where its values are in an item."""
    return {
        key.removesuffix("Name"): PATHS[call.operation, value]
        for key, value in call.params.items()
        if key.startswith("Filter.") and key.endswith(".Name") and (call.operation, value) in PATHS
    }


def passes(call: Call, item: ElementTree.Element, filters: dict[str, str]) -> bool:
    return all(
        any(
            fnmatchcase(element.text or "", pattern)
            for pattern in call.listed(f"{prefix}Value")
            for element in item.iterfind(path)
        )
        for prefix, path in filters.items()
    )
