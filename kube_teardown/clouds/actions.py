"""What the shared order of deletion asks a cloud to do, or to put into words."""

from typing import Protocol


class Actions(Protocol):
    """Each method takes the id of a resource in the inventory. A command is one line for the user's shell."""

    def delete(self, id: str) -> None:
        """Must be safe to repeat."""

    def can_tag(self, id: str, value: str) -> bool:
        """Whether the keep tag with this value is still to be tried."""

    def tag(self, id: str, value: str) -> None:
        """Writes the keep tag. If the cloud refuses that for good, this returns, and `can_tag` is then false."""

    def unprotect_command(self, id: str) -> str | None:
        """Asks the cloud about deletion protection. Returns the command that switches it off, or None if it is off."""

    def delete_command(self, id: str) -> str:
        """Asked only about an instance or a load balancer."""

    def tag_command(self, id: str, key: str, value: str) -> str: ...

    def keep_disk_command(self, instance: str, disk: str) -> str:
        """Returns the command that lets a disk outlive its instance."""
