"""A Lease in `kube-system`, which keeps other runs away, from whatever machine."""

import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import Field

from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import ConflictError
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View

NAMESPACE = "kube-system"
DURATION_SECONDS = 12
RENEW_SECONDS = 2
WRITE_SECONDS = 8
"""How long after a renewal writes may begin. The rest of the duration is for those under way."""
GIVE_UP_SECONDS = 120


class _LeaseSpec(Model):
    holder_identity: str | None = None
    renew_time: datetime | None = None


class LeaseObject(Object):
    spec: _LeaseSpec = Field(default_factory=_LeaseSpec)

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.spec.renew_time).total_seconds() if self.spec.renew_time else 0


LEASES = Kind("Lease", "coordination.k8s.io", "leases", LeaseObject)


def holder(api: Api, name: str) -> str | None:
    """Who seems to be at work, by our clock. Good for not starting a run in vain; only `acquire` decides."""
    lease = api.get(LEASES, name, NAMESPACE)
    return lease.spec.holder_identity if lease and abs(lease.age) < DURATION_SECONDS else None


class Lease:
    def __init__(self, api: Api, name: str, purpose: str, beside: "Lease | None" = None):
        """One that is held `beside` another stops the run if it is lost, but never holds a write back."""
        self._brake, self._is_first = api.brake, beside is None
        self._dead: set[str | None] = beside._dead if beside else set()
        """Holders that were waited out."""
        # With a brake of its own: renewing and releasing must go on while the run's writes are held back.
        self._api = Api(api.transport, read_seconds=RENEW_SECONDS * 2)
        self._name = name
        ours = f"{purpose} on {socket.gethostname()} (pid {os.getpid()}, {secrets.token_hex(3)})"
        self._identity: str = beside._identity if beside else ours
        self._held: LeaseObject | None = None
        self._renewing = threading.Lock()
        self._released = threading.Event()

    def acquire(self, say: Callable[[str], None]) -> None:
        """Refuses beside a live holder, and waits out a dead one."""
        while not self._held:
            current = self._api.get(LEASES, self._name, NAMESPACE)
            if current and current.spec.holder_identity not in (None, "", self._identity, *self._dead):
                current = self._wait_out(current, say)
            with suppress(ConflictError):
                self._write(current)
            if self._held:
                threading.Thread(target=self._keep, name="lease", daemon=True).start()

    def abandon(self) -> None:
        """Lets it run out, for when a write of ours may still be under way."""
        self._released.set()

    def release(self) -> None:
        self.abandon()
        with self._renewing, suppress(TeardownError):  # Failing this, it runs out by itself.
            if self._held and (ours := self._still_ours(self._held)):
                self._api.delete(ours, locked=True)
            self._held = None
        if self._is_first:
            self._brake.writes_until = math.inf

    def _wait_out(self, theirs: LeaseObject, say: Callable[[str], None]) -> LeaseObject | None:
        # Clocks differ, so even an old Lease is watched long enough to see a live holder renew it.
        patience = min(DURATION_SECONDS, max(DURATION_SECONDS - theirs.age, RENEW_SECONDS * 2.5))
        say(f"waiting up to {patience:.0f}s to see whether {theirs.spec.holder_identity} is still at work")
        until = time.monotonic() + patience
        with View() as view:
            while (current := view.get(self._api, LEASES, self._name, NAMESPACE)) and current.spec.holder_identity:
                if current.spec != theirs.spec:
                    raise RefusedError(
                        f"another run is at work on this cluster: {current.spec.holder_identity} holds {current}"
                    )
                if time.monotonic() >= until:
                    self._dead.add(theirs.spec.holder_identity)
                    break
                self._brake.check()
                view.wait(min(0.25, until - time.monotonic()))
        return current

    def _write(self, current: LeaseObject | None) -> LeaseObject | None:
        began = time.monotonic()
        spec: Body = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if current:
            self._held = self._api.patch(current, {"spec": spec}, locked=True)
        else:
            body = {"metadata": {"name": self._name, "namespace": NAMESPACE}, "spec": spec}
            self._held = self._api.create(LEASES, body)
        if self._held and self._is_first:
            self._brake.writes_until = began + WRITE_SECONDS
        return self._held

    def _still_ours(self, held: LeaseObject) -> LeaseObject | None:
        current = self._api.reread(held)
        return current if current and current.spec.holder_identity == self._identity else None

    def _keep(self) -> None:
        pause: float = RENEW_SECONDS
        while not self._released.wait(pause):
            with self._renewing:
                pause = self._renew()
                if not self._held and not self._released.is_set():
                    self._brake.pull(f"lost the Lease {NAMESPACE}/{self._name}, and stopped writing")
                    return

    def _renew(self) -> float:
        """Returns how long to pause before the next try."""
        if not (held := self._held):
            return 0
        try:
            try:
                self._write(held)
                return RENEW_SECONDS
            except ConflictError:
                self._held = self._still_ours(held)
        except TeardownError as error:
            if self._is_first and time.monotonic() > self._brake.writes_until + GIVE_UP_SECONDS:
                self._brake.pull(f"could not renew the Lease {NAMESPACE}/{self._name}: {error}")
        return 0.2
