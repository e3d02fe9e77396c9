"""OpenTofu with its AWS provider, on the sandbox's AWS: what a user runs before and after a teardown."""

import json
import platform
from typing import Any

from kube_teardown.errors import TeardownError
from kube_teardown.sandbox.clouds.aws.server import AwsServer
from kube_teardown.sandbox.cluster import Surroundings
from kube_teardown.sandbox.controllers.program import Program
from kube_teardown.sandbox.planes import binaries

_SOURCE = "sandbox.invalid/hashicorp/aws"
"""Under this name the provider is in a local mirror, and nowhere else."""
_PLATFORMS = {"x86_64": "linux_amd64", "aarch64": "linux_arm64"}


class OpenTofu:
    def __init__(self, sandbox: Surroundings, aws: AwsServer, configuration: str):
        """`configuration` holds the resources and the outputs. The provider is set up here."""
        tofu, provider = (binaries.fetch(binaries.OPENTOFU) / name for name in binaries.OPENTOFU.programs)
        self._program = Program(sandbox, tofu)
        home = self._program.home
        mirrored = home / "mirror" / _SOURCE / binaries.AWS_PROVIDER / _PLATFORMS[platform.machine()]
        mirrored.mkdir(parents=True)
        (mirrored / provider.name).symlink_to(provider)
        mirror = f"filesystem_mirror {{ path = {json.dumps(str(home / 'mirror'))} }}"
        (home / "tofurc").write_text(f"provider_installation {{\n  {mirror}\n}}\n")
        settings = {
            "terraform": {"required_providers": {"aws": {"source": _SOURCE}}},
            "provider": {"aws": {"region": aws.region, "skip_metadata_api_check": True, "max_retries": 3}},
        }
        (home / "provider.tf.json").write_text(json.dumps(settings))
        (home / "main.tf").write_text(configuration)
        key, secret = aws.keys.issue()
        self._env = {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": self._program.reach(aws.url),
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(home / "tofurc"),
            "TF_IN_AUTOMATION": "1",
            "TF_INPUT": "0",
        }
        self._succeed("init")

    def apply(self) -> dict[str, Any]:
        """Returns the outputs."""
        self._succeed("apply", "-auto-approve")
        return {name: output["value"] for name, output in self._state()["outputs"].items()}

    def destroy(self) -> tuple[int, str]:
        """Returns the exit code and the output."""
        return self._program.run(["destroy", "-no-color", "-auto-approve"], self._env)

    def resources(self) -> set[str]:
        """The types of what its state holds."""
        return {resource["type"] for resource in self._state()["resources"]}

    def _state(self) -> Any:
        return json.loads((self._program.home / "terraform.tfstate").read_text())

    def _succeed(self, command: str, *flags: str) -> None:
        code, output = self._program.run([command, "-no-color", *flags], self._env)
        if code:
            raise TeardownError(f"tofu {command} failed:\n{output}")
