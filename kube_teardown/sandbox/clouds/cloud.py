"""The cloud as the stand-in controllers see it. Whatever is left in its inventory would bill."""

import itertools
import threading
from typing import Literal, Protocol

Kind = Literal["load-balancer", "disk", "instance", "bucket", "user"]
_PREFIXES = {"load-balancer": "lb", "disk": "vol", "instance": "i", "bucket": "bucket", "user": "user"}


class Cloud(Protocol):
    @property
    def region(self) -> str: ...

    def create(self, kind: Kind, name: str) -> str:
        """Returns the id."""

    def delete(self, kind: Kind, id: str) -> None:
        """Does nothing if it is gone already."""

    def inventory(self) -> list[tuple[str, str]]:
        """The (kind, id) of all that is alive."""

    def address(self, id: str) -> str:
        """A load balancer's host name."""


class MemoryCloud:
    region = "eu-central-1"
    _serials = itertools.count(1)

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._alive: set[tuple[str, str]] = set()

    def create(self, kind: Kind, name: str) -> str:
        with self._lock:
            id = f"{_PREFIXES[kind]}-{next(self._serials):017x}"
            self._alive.add((kind, id))
        return id

    def delete(self, kind: Kind, id: str) -> None:
        with self._lock:
            self._alive.discard((kind, id))

    def inventory(self) -> list[tuple[str, str]]:
        with self._lock:
            return sorted(self._alive)

    def address(self, id: str) -> str:
        return f"{id}.cloud.invalid"
