"""What one cluster's stand-ins share: planes, cloud, settings, and whether they can work at all."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

from kube_teardown.sandbox.clouds.cloud import Cloud
from kube_teardown.sandbox.informer import Informer, Listener
from kube_teardown.sandbox.objects import Object, is_ready, key_of
from kube_teardown.sandbox.planes.plane import Plane
from kube_teardown.sandbox.standins.queue import Job, WorkQueue

DEFAULT_LATENCY = 0.05
ANYTHING = "anything"
"""The topic for a change in nodes, credentials or settings."""


class Site:
    def __init__(
        self,
        name: str,
        management: Plane,
        workload: Plane,
        cloud: Cloud,
        queue: WorkQueue,
        latency: float | Mapping[str, float],
        credentials_key: str | None,
    ):
        self.name, self.management, self.workload = name, management, workload
        self.cloud, self.queue = cloud, queue
        self.latency: dict[str, float] = (
            defaultdict(lambda: DEFAULT_LATENCY, latency)
            if isinstance(latency, Mapping)
            else defaultdict(lambda: latency)
        )
        self.paused: set[str] = set()
        self.stuck: set[str] = set()
        """Keys of the objects whose cloud resource cannot be deleted."""
        self.without_finalizer: set[str] = set()
        self.ready_nodes: set[str] = set()
        self.revoked_requests: set[str] = set()
        self.stopped = False
        self._credentials_key = credentials_key
        self._secrets = management.informer("Secret")
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, set[Job]] = defaultdict(set)
        self._subscriptions: list[tuple[Informer, Listener]] = []
        self.listen(workload.informer("Node"), self._node_changed)
        self.listen(self._secrets, self._secret_changed)

    def has_credentials(self) -> bool:
        return self._credentials_key is None or self._credentials_key in self._secrets.objects

    def listen(self, informer: Informer, listener: Listener) -> None:
        self._subscriptions.append((informer, listener))
        informer.subscribe(listener)

    def holds(self, condition: Callable[[], object], job: Job, topic: Hashable = ANYTHING) -> bool:
        """If the condition does not hold, the job runs again when the topic is woken."""
        if condition():
            return True
        with self._lock:
            self._waiting[topic].add(job)
        # It may have come true, and the topic been woken, since the first look.
        return bool(condition())

    def wake(self, topic: Hashable = ANYTHING) -> None:
        with self._lock:
            jobs = self._waiting.pop(topic, set())
        for job in jobs:
            self.queue.add(job)

    def stop(self) -> None:
        self.stopped = True
        for informer, listener in self._subscriptions:
            informer.unsubscribe(listener)
        self._subscriptions.clear()

    def _node_changed(self, node: Object, gone: bool) -> None:
        if gone or not is_ready(node):
            self.ready_nodes.discard(key_of(node))
        elif key_of(node) not in self.ready_nodes:
            self.ready_nodes.add(key_of(node))
            self.wake()

    def _secret_changed(self, secret: Object, gone: bool) -> None:
        if key_of(secret) == self._credentials_key:
            self.wake()
