"""Messages name the command line's options. Whoever reads a deployment's run has the form, so its fields are named."""

import re
from functools import cache

from kube_teardown.options import Options
from kube_teardown.run_context import Output
from kube_teardown.tables.clouds import CLOUDS

_FLAG = re.compile(r"(?<![\w-])--([a-z][-a-z]*)(?![-\w=])")
_KUBECTLS_TOO = {"context", "kubeconfig", "uid", "plan"}


@cache
def _titles() -> dict[str, str]:
    """Each field's title as the form shows it, by the field's name."""
    return {name: field.title or name.replace("_", " ").title() for name, field in Options.model_fields.items()}


def fields_in(*texts: str) -> str:
    """A sentence that gives the field for each option in these texts. Empty if they name none."""
    found = {flag: title for text in texts for flag in _FLAG.findall(text) if (title := _title_of(flag))}
    pairs = ", ".join(f'--{flag} is "{title}"' for flag, title in found.items())
    return pairs and f"In the form of a custom run, under Options: {pairs}."


def naming_fields(say: Output) -> Output:
    """An output that follows a line about an option with that option's field, once."""
    told = {""}

    def with_fields(step: str, line: str) -> None:
        say(step, line)
        if (sentence := fields_in(line)) not in told:
            told.add(sentence)
            say(step, sentence)

    return with_fields


def _title_of(flag: str) -> str | None:
    """A repeated option is a list, and the options of one cloud are a group."""
    name, titles = flag.replace("-", "_"), _titles()
    if name in _KUBECTLS_TOO:
        return None
    group = name.partition("_")[0]
    return titles.get(name) or titles.get(name + "s") or (titles.get(group) if group in CLOUDS else None)
