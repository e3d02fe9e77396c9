"""Takes the watcher's events to Prefect, and holds on to each until it has arrived.

`emit_event` gives up on a server that is away, and a server that is stopping or starting can lose an event that it
has taken. So a request for a teardown has arrived only once it has a flow run.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

from kube_teardown.errors import StoppedError
from kube_teardown.flows.hosting.outage import Outage
from kube_teardown.flows.runtime import events, runs
from kube_teardown.run_context import RunContext
from kube_teardown.targets.stored_record import StoredRecord

TICK_SECONDS = 0.25
RUN_SECONDS = 20
"""How long the server may take to make a run of a request. It is doubled for each further attempt."""
MOST_ATTEMPTS = 3


@dataclass
class _Message:
    event: Callable[[], Event]
    """Makes it anew for each attempt: a trigger ignores an event that is old, or that it has seen."""
    target: str = ""
    """Empty unless it asks for a teardown."""
    attempts: int = 0
    due: float = 0


class Messenger:
    def __init__(self, outage: Outage, say: Callable[[str], None]):
        self._outage, self._say = outage, say
        self._messages: dict[str, _Message] = {}
        """By the record's UID, for a request."""
        self._lock = threading.Lock()

    def refused(self, message: str) -> None:
        """Replaces all that is waiting. A request would pass the cap later, while the records are being released."""
        with self._lock:
            self._messages = {"": _Message(partial(events.refusal, message))}

    def request(self, record: StoredRecord[Any]) -> None:
        with self._lock:
            self._messages[record.obj.uid] = _Message(partial(events.delete_request, record), str(record.target))

    def keep_only(self, uids: Collection[str]) -> None:
        """Drops the requests for any other record."""
        with self._lock:
            self._messages = {uid: each for uid, each in self._messages.items() if not uid or uid in uids}

    def run(self, ctx: RunContext) -> None:
        """Delivers until the context is stopped."""
        with suppress(StoppedError), temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
            while True:
                try:
                    self._deliver()
                except Exception as error:  # Of HTTP, of the WebSocket, or of the socket.
                    ctx.sleep(self._outage.failed("event", error))
                else:
                    self._outage.worked("event")
                    ctx.sleep(TICK_SECONDS)

    def _deliver(self) -> None:
        with self._lock:
            due = {uid: each for uid, each in self._messages.items() if each.due <= time.monotonic()}
        must_ask = self._outage.is_failing("event") or any(each.attempts for each in due.values())
        started = runs.requested_uids() if must_ask else set()
        for uid, message in due.items():
            if uid not in started and message.attempts < MOST_ATTEMPTS:
                # Counted only once sent, or an outage would use the attempts up.
                asyncio.run(asyncio.wait_for(_send(message.event()), runs.ANSWER_SECONDS))
                message.due = time.monotonic() + RUN_SECONDS * 2**message.attempts
                message.attempts += 1
                if message.target:
                    continue
            elif uid not in started:
                self._say(f"no run has started for {message.target}, so it is left to a sweep; is the trigger off?")
            with self._lock:
                if self._messages.get(uid) is message:
                    del self._messages[uid]


async def _send(event: Event) -> None:
    """Returns once the server has confirmed it."""
    async with get_events_client(reconnection_attempts=0, checkpoint_every=1) as client:
        await client.emit(event)
