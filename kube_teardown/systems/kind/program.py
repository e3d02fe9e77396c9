"""The `kind` program, and the container runtime's."""

import shlex
import shutil
import tempfile

from kube_teardown import programs
from kube_teardown.errors import TeardownError
from kube_teardown.kube import kubeconfig
from kube_teardown.run_context import RunContext


class ProgramError(TeardownError):
    """The program is missing, or has failed."""

    def __init__(self, message: str, stderr: str = ""):
        super().__init__(message)
        self.stderr = stderr


def clusters(ctx: RunContext) -> list[str]:
    """Stopped ones too."""
    return run(ctx, "kind", "get", "clusters").split()


def delete(ctx: RunContext, name: str, kubeconfig_file: str | None) -> None:
    """Deletes the cluster. kind also takes its context out of that kubeconfig."""
    with tempfile.TemporaryDirectory() as folder:
        if kubeconfig.is_piped(kubeconfig_file):  # kind would try to lock it, or wait on it for ever.
            kubeconfig_file = f"{folder}/none"
        chosen = (f"--kubeconfig={kubeconfig_file}",) if kubeconfig_file else ()
        run(ctx, "kind", "delete", "cluster", "--name", name, *chosen, is_write=True)


def run(ctx: RunContext, name: str, *arguments: str, is_write: bool = False) -> str:
    if not (path := shutil.which(name)):
        raise ProgramError(f"the program `{name}` is not on PATH; install it, or run this where the cluster was made")
    command = f"`{name} {shlex.join(arguments)}`"
    try:
        done = programs.run(ctx, command, [path, *arguments], is_write=is_write)
    except OSError as error:
        raise ProgramError(f"{command} could not be started: {error.strerror}") from None
    if done.returncode:
        # kind repeats all that a failed command printed, which may be a part of the admin's kubeconfig.
        said = " ".join(done.stderr.partition("apiVersion:")[0].split())[-500:]
        raise ProgramError(f"{command} failed with exit code {done.returncode}: {said}", done.stderr)
    return done.stdout
