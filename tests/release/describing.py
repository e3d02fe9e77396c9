"""Describes an interface as named parts with a few facts each, and lists what would break a user of an older one."""

import click
from prefect.utilities.schema_tools.validation import preprocess_schema

MAY_GROW = ("enum", "names")
"""Facts that are sets, to which a later release may add."""
_CONSTRAINTS = ("pattern", "minLength", "maxLength", "minimum", "maximum")


def breaks(released, today):
    """A sentence for each removal, each change, and each new part that an old user would have to give."""
    found = [f"{name} is gone" for name in released if name not in today]
    for name, facts in today.items():
        if name in released:
            found += _changes(name, released[name], facts)
        elif facts.get("required") and _parent(name) in released:
            found.append(f"{name} is new, and required")
    return found


def _changes(name, old, new):
    for fact in sorted(old.keys() | new.keys()):
        before, now = old.get(fact), new.get(fact)
        is_kept = set(before) <= set(now) if fact in MAY_GROW and before and now else before == now
        if not is_kept:
            yield f"{name}: {fact} was {before!r}, and is {now!r}"


def _parent(name):
    return name.rpartition(" ")[0]


def of_command(command, name="teardown", parent=None):
    """The command, its options and arguments, and its subcommands."""
    context = click.Context(command, parent, **command.context_settings)
    parts = {name: {}}
    parameters = command.get_params(context)
    for position, argument in enumerate(p for p in parameters if isinstance(p, click.Argument)):
        parts[f"{name} argument-{position + 1}"] = _of_parameter(argument)
    for option in (p for p in parameters if isinstance(p, click.Option)):
        facts = {"names": sorted(option.opts + option.secondary_opts)} | _of_parameter(option)
        parts[f"{name} {next(each for each in option.opts if each.startswith('--'))}"] = facts
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            parts |= of_command(command.get_command(context, each), f"{name} {each}", context)
    return parts


def _of_parameter(parameter):
    info = parameter.to_info_dict()
    facts = {
        "flag": info.get("is_flag"),
        "required": info["required"],
        "multiple": info["multiple"] or info["nargs"] != 1,
        "default": info["default"],
        "enum": list(info["type"].get("choices", ())),
    }
    limits = {fact: limit for fact in ("min", "max") if (limit := info["type"].get(fact)) is not None}
    return {fact: value for fact, value in facts.items() if value} | limits


def of_schema(schema, name, definitions=None, required=False):
    """Each property of a JSON schema at any depth, however the schema spells references, unions and enums."""
    definitions = definitions or schema.get("$defs") or schema.get("definitions", {})
    branches = list(_branches(schema, definitions))
    facts = {"type": " or ".join(sorted({branch["type"] for branch in branches if "type" in branch}))}
    facts |= {"required": True} if required else {}
    below = {}
    for branch in branches:
        facts |= {fact: branch[fact] for fact in _CONSTRAINTS if fact in branch}
        if values := [value for value in branch.get("enum", [branch.get("const")]) if value is not None]:
            facts["enum"] = sorted({*facts.get("enum", ()), *values})
        # An object's default is those of its properties, and gains one with each new property.
        if branch.get("default") is not None and not isinstance(branch["default"], dict):
            facts["default"] = branch["default"]
        if "items" in branch:
            below |= of_schema(branch["items"], f"{name}[]", definitions)
        for key, child in branch.get("properties", {}).items():
            below |= of_schema(child, f"{name} {key}", definitions, key in branch.get("required", ()))
    return {name: facts} | below


def _branches(schema, definitions):
    yield schema
    if "$ref" in schema:
        yield from _branches(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "then" in schema:
        yield schema["then"]
    for each in (*schema.get("anyOf", ()), *schema.get("allOf", ()), *schema.get("oneOf", ())):
        yield from _branches(each, definitions)


def of_flow(flow):
    """As Prefect's server reads the schema, which takes null for an optional field that has no default."""
    schema = preprocess_schema(flow.parameters.model_dump())
    parts = of_schema(schema, flow.name)
    for key, parameter in schema["properties"].items():
        parts[f"{flow.name} {key}"]["position"] = parameter["position"]
    return parts


def of_crd(crd):
    spec = crd["spec"]
    parts = {crd["metadata"]["name"]: {"group": spec["group"], "scope": spec["scope"]}}
    parts |= {f"name {key}": {"is": name} for key, name in spec["names"].items()}
    for version in spec["versions"]:
        name = version["name"]
        parts |= of_schema(version["schema"]["openAPIV3Schema"], name)
        parts[name]["served"] = version["served"]
        for column in version.get("additionalPrinterColumns", ()):
            parts[f"column {name}/{column['name']}"] = {"type": column["type"], "path": column["jsonPath"]}
    return parts
