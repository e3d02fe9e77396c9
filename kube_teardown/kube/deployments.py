"""How a controller in the cluster is set up, as its Deployment shows."""

import re
from itertools import pairwise

from pydantic import Field

from kube_teardown.kube.objects import Kind, Model, Object

UNREADABLE = "\0"
"""Stands for a value that comes from a Secret, a ConfigMap or the pod itself."""


class _Variable(Model):
    name: str
    value: str = ""
    value_from: Model | None = None


class Container(Model):
    """Its arguments and variables may hold secrets: show only a setting that is known to be none."""

    image: str = ""
    command: tuple[str, ...] = Field((), repr=False)
    args: tuple[str, ...] = Field((), repr=False)
    env: tuple[_Variable, ...] = Field((), repr=False)
    env_from: tuple[Model, ...] = ()

    def flag(self, name: str) -> list[str]:
        """Each value of `--name=VALUE` or `--name VALUE`. A bare `--name` gives an empty one."""
        values = []
        for word, following in pairwise((*self.command, *self.args, "--")):
            if word == name:
                values.append("" if following.startswith("--") else following)
            elif word.startswith(f"{name}="):
                values.append(word.removeprefix(f"{name}="))
        return [re.sub(r"\$\((\w+)\)", lambda match: self._expanded(match[1]), value) for value in values]

    def variable(self, name: str) -> str | None:
        found = next((each for each in reversed(self.env) if each.name == name), None)
        return None if found is None else found.value if found.value_from is None else UNREADABLE

    def _expanded(self, name: str) -> str:
        value = self.variable(name)
        return UNREADABLE if value is None else value


class _PodSpec(Model):
    containers: tuple[Container, ...] = ()


class _Template(Model):
    spec: _PodSpec = Field(default_factory=_PodSpec)


class _Spec(Model):
    template: _Template = Field(default_factory=_Template)


class Deployment(Object):
    spec: _Spec = Field(default_factory=_Spec)

    @property
    def containers(self) -> tuple[Container, ...]:
        return self.spec.template.spec.containers


DEPLOYMENTS = Kind("Deployment", "apps", "deployments", Deployment, bulky=True)
