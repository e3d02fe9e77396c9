"""Runs a kubeconfig's exec plugin as kubectl does, under the run's deadline.

The client library would run it with no time limit, and hide its prompts unless standard output is a terminal.
What a plugin prints on standard output is a secret, so no error quotes it.
"""

import base64
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, ConfigDict, Field, ValidationError

from kube_teardown import programs
from kube_teardown.errors import BadInputError
from kube_teardown.kube.errors import UnreachableError
from kube_teardown.kube.objects import Model
from kube_teardown.run_context import RunContext

_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
_EXTENSION = "client.authentication.k8s.io/exec"


class _Variable(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    name: str
    value: str = ""


class _Settings(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] | None = None
    provide_cluster_info: bool | None = None


class Credential(Model):
    token: str | None = Field(None, repr=False)
    client_certificate_data: str | None = Field(None, repr=False)
    client_key_data: str | None = Field(None, repr=False)
    expiration_timestamp: AwareDatetime | None = None


class _Answer(Model):
    api_version: str
    kind: Literal["ExecCredential"]
    status: Credential


class ExecPlugin:
    def __init__(self, settings: object, cluster: Mapping[str, Any], origin: str):
        """`settings` is the user's `exec` entry, and `origin` names the kubeconfig in messages."""
        try:
            self._settings = _Settings.model_validate(settings)
            self._spec = {"cluster": _cluster_info(cluster)} if self._settings.provide_cluster_info else {}
        except (ValidationError, AttributeError, TypeError, OSError):
            raise BadInputError(f"{origin} has a malformed exec plugin") from None
        self.party = f"the exec plugin `{self._settings.command}` of {origin}"
        self.arguments = self._settings.args or []

    def run(self, ctx: RunContext) -> Credential:
        """Raises an UnreachableError with no host if the plugin fails: that says nothing about the server."""
        settings, is_interactive = self._settings, self._is_interactive()
        spec = {"interactive": is_interactive, **self._spec}
        info = json.dumps({"apiVersion": settings.api_version, "kind": "ExecCredential", "spec": spec}, default=str)
        env = os.environ | {each.name: each.value for each in settings.env or []} | {"KUBERNETES_EXEC_INFO": info}
        argv, stdin = [settings.command, *(settings.args or [])], None if is_interactive else subprocess.DEVNULL
        try:
            done = programs.run(ctx, self.party, argv, env=env, stdin=stdin, capture_stderr=False)
        except OSError as error:
            hint = " ".join((settings.install_hint or "").split())
            raise self._failed(f"it could not be started ({error.strerror}){hint and '. '}{hint}") from None
        except ValueError:
            raise self._failed("its arguments or variables cannot be passed to a program") from None
        if done.returncode:
            raise self._failed(f"it ended with exit code {done.returncode}")
        return self._credential(done.stdout)

    def _is_interactive(self) -> bool:
        """With no terminal even the mode Always runs, where kubectl would fail. Many plugins need no input."""
        return os.isatty(0) and self._settings.interactive_mode != "Never"

    def _credential(self, output: str) -> Credential:
        try:
            answer = _Answer.model_validate_json(output)
        except ValidationError:
            raise self._failed("its output is not an ExecCredential") from None
        status = answer.status
        if answer.api_version != self._settings.api_version:
            raise self._failed(f"its answer is not of the version {self._settings.api_version}")
        if bool(status.client_certificate_data) != bool(status.client_key_data):
            raise self._failed("its answer has a certificate or a key, but not both")
        if not (status.token or status.client_key_data):
            raise self._failed("its answer has neither a token nor a certificate")
        return status

    def _failed(self, why: str) -> UnreachableError:
        return UnreachableError(f"{self.party} gave no credentials: {why}")


def _cluster_info(cluster: Mapping[str, Any]) -> dict[str, Any]:
    """The cluster as `provideClusterInfo` passes it. The authority always goes as data, never as a path."""
    info = {field: cluster[field] for field in _CLUSTER_FIELDS if cluster.get(field)}
    if data := cluster.get("certificate-authority-data"):
        info["certificate-authority-data"] = data
    elif file := cluster.get("certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(Path(file).read_bytes()).decode()
    for extension in cluster.get("extensions") or []:
        if extension.get("name") == _EXTENSION:
            info["config"] = extension.get("extension")
    return info
