"""Carries out what the shared order of deletion asks for."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from kube_teardown.clouds.azure import commands, edits, ids, kinds
from kube_teardown.clouds.azure.client import Client
from kube_teardown.clouds.azure.failures import LockedError
from kube_teardown.clouds.azure.keep_tags import KeepTags
from kube_teardown.clouds.azure.ledger import Ledger
from kube_teardown.clouds.azure.owning.machines import disks_taken_by
from kube_teardown.clouds.errors import GoneError
from kube_teardown.errors import TeardownError


class AzureActions:
    """For one look. Azure allows one operation on a resource at a time, so its parts go together, or in turn."""

    def __init__(self, client: Client, ledger: Ledger, tags: KeepTags):
        self._client, self._ledger, self._sources, self._tags = client, ledger, ledger.sources, tags
        self._batches: dict[str, list[str]] = defaultdict(list)
        self._outcomes: dict[str, TeardownError | None] = {}
        self._turns = {ids.top(id): threading.Lock() for id in ledger.verdicts}

    def gather(self, free: Iterable[str]) -> None:
        """Takes the ids of all that may be deleted now."""
        for id in free:
            self._batches[self._written_to(id)].append(id)

    def delete(self, id: str) -> None:
        target = self._written_to(id)
        with self._turns[ids.top(id)]:
            if target not in self._outcomes:
                self._outcomes[target] = self._attempt(id, self._batches[target])
        if error := self._outcomes[target]:
            raise error

    def _written_to(self, id: str) -> str:
        source = self._sources[id]
        return ids.top(id) if source.kind in kinds.PARTS[kinds.BALANCER] else source.id

    def _attempt(self, id: str, batch: list[str]) -> TeardownError | None:
        try:
            with suppress(GoneError):
                self._write(id, batch)
        except LockedError as error:
            return LockedError(error.reason, f"To find the lock:  {commands.list_locks(self._sources[id])}")
        except TeardownError as error:
            return error
        return None

    def _write(self, id: str, batch: list[str]) -> None:
        source = self._sources[id]
        if source.kind in kinds.PARTS[kinds.BALANCER]:
            edits.take_parts_out(self._client, self._ledger.survey.found.by_id[ids.top(id)], batch)
        elif id != source.id:
            edits.take_addresses_out(self._client, source, [self._ledger.resources[each].name for each in batch])
        elif id != ids.top(id):
            edits.delete_part(self._client, source)
        else:
            edits.delete_unchanged(self._client, source)

    def can_tag(self, id: str, value: str) -> bool:
        return self._tags.is_due(self._sources[id], value)

    def tag(self, id: str, value: str) -> None:
        self._tags.write(self._sources[id], value)

    def unprotect_command(self, id: str) -> str | None:
        """Locks are listed with the inventory, and `locks` judges them."""
        return None

    def delete_command(self, id: str) -> str:
        return commands.delete(self._sources[id])

    def tag_command(self, id: str, key: str, value: str) -> str:
        return commands.tag(self._sources[id], key, value)

    def keep_disk_command(self, instance: str, disk: str) -> str:
        machine = self._sources[instance]
        return commands.let_outlive(machine, disks_taken_by(machine)[disk])
