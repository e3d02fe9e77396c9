"""Programs and manifests that the user supplies for `make conformance`, in one folder for each system."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kube_teardown.sandbox.cluster import Surroundings
from kube_teardown.sandbox.controllers.program import Program
from kube_teardown.sandbox.objects import Object, key_of
from kube_teardown.sandbox.planes import crds
from kube_teardown.sandbox.planes.plane import Plane


@dataclass(frozen=True)
class Requirement:
    folder: str
    programs: tuple[str, ...]
    manifests: tuple[str, ...] = ()
    """Each is the name of a CRD, or a kind, that the folder's YAML files must hold."""


class Supplied:
    def __init__(self, root: Path, requirement: Requirement):
        self.folder, self._requirement = root.resolve() / requirement.folder, requirement

    @cached_property
    def documents(self) -> list[Object]:
        return crds.read_tree(self.folder)

    def lack(self) -> str:
        """What is missing, as the reason for a skip. Empty if all is there."""
        wanted = self._requirement
        present = {part for each in self.documents for part in (each["kind"], key_of(each))}
        missing = [f"the program {name}" for name in wanted.programs if not os.access(self.folder / name, os.X_OK)]
        missing += [f"a YAML file with {name}" for name in wanted.manifests if name not in present]
        return f"{self.folder} lacks {', '.join(missing)}" if missing else ""

    def of_kind(self, kind: str) -> list[Object]:
        return [each for each in self.documents if each["kind"] == kind]

    def program(self, sandbox: Surroundings, name: str) -> Program:
        return Program(sandbox, self.folder / name)

    def install_crds(self, sandbox: Surroundings, plane: Plane) -> None:
        """They take the place of the sandbox's own until the next reset."""
        crds.serve(plane, self.of_kind(crds.KIND))
        sandbox.restart_controllers(plane)  # Or the garbage collector would take 30 s to learn of them.
