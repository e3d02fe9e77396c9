"""A Lease in `kube-system`, which keeps other runs away, from whatever machine."""

import math
import os
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import Field

from kube_teardown.call_threads import spawn
from kube_teardown.errors import BlockedError, RefusedError, StoppedError, TeardownError
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import AdmissionError, ConflictError
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.view import View
from kube_teardown.run_context import RunContext

NAMESPACE = "kube-system"
RENEW_SHARE = 1 / 6
"""The share of a Lease's duration after which it is renewed."""
WRITE_SHARE = 2 / 3
"""The share of its duration in which writes may begin. The rest is for those under way."""
GIVE_UP_SECONDS = 120
"""How long writes are held back for a Lease that cannot be renewed, before the run is stopped."""


class _LeaseSpec(Model):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    renew_time: datetime | None = None


class LeaseObject(Object):
    spec: _LeaseSpec = Field(default_factory=_LeaseSpec)

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.spec.renew_time).total_seconds() if self.spec.renew_time else 0

    def duration(self, ctx: RunContext) -> float:
        """How long another's Lease is respected: as long as it states, and at least as long as ours would last."""
        return max(ctx.waits.lease, self.spec.lease_duration_seconds or 0)


LEASES = Kind("Lease", "coordination.k8s.io", "leases", LeaseObject)


def holder(api: Api, name: str) -> str | None:
    """Returns who seems to hold the Lease, by our clock. It saves starting a run in vain; only `acquire` decides."""
    lease = api.get(LEASES, name, NAMESPACE)
    return lease.spec.holder_identity if lease and abs(lease.age) < lease.duration(api.ctx) else None


class Lease:
    def __init__(self, api: Api, name: str, purpose: str, beside: "Lease | None" = None):
        """A Lease that is held `beside` the run's first one stops the run if it is lost, but holds no write back."""
        self._api, self._ctx, self._name, self._is_first = api, api.ctx, name, beside is None
        self._seconds = api.ctx.waits.lease
        self._dead: set[str | None] = beside._dead if beside else set()
        """Holders that were waited out."""
        self._silent: set[str] = beside._silent if beside else set()
        """Parties that did not answer when one of the run's Leases was given up."""
        ours = f"{purpose} on {socket.gethostname()} (pid {os.getpid()}, {secrets.token_hex(3)})"
        self._identity: str = beside._identity if beside else ours
        self._held: LeaseObject | None = None
        # Renewing has a context of its own: it goes on while the run's writes are held back, and after the deadline.
        self._renewals = RunContext(waits=api.ctx.waits, clock=api.ctx.clock)
        self._renewing = threading.Lock()
        self.is_dispensable: Callable[[], bool] = lambda: False
        """Whether the run may go on if a webhook denies a renewal."""

    def acquire(self, say: Callable[[str], None]) -> None:
        """Takes the Lease. Raises RefusedError if its holder is alive, and waits for a dead holder's to run out."""
        while not self._held:
            current = self._api.get(LEASES, self._name, NAMESPACE)
            if current and current.spec.holder_identity not in (None, "", self._identity, *self._dead):
                current = self._wait_out(current, say)
            with suppress(ConflictError):
                self._write(self._api, current)
            if self._held:
                # Only now is the holder known to be dead: a watch that hangs shows no renewals either.
                self._dead.add(current.spec.holder_identity if current else None)
                spawn(self._keep, "lease")

    def abandon(self) -> None:
        """Stops renewing and lets the Lease run out, for when a write of ours may still be under way."""
        self._renewals.stop("the Lease was given up")
        self._silent.update(self._ctx.silent)
        if self._api.transport.party not in self._silent:
            with self._renewing:  # A renewal that is under way ends within `Waits.stopped_call`.
                self._silent.update(self._renewals.silent)

    def release(self) -> None:
        """Deletes the Lease. If the server does not answer within `Waits.stopped_call`, it runs out by itself."""
        self.abandon()
        patience = self._ctx.waits.stopped_call
        ctx = RunContext(0, waits=replace(self._ctx.waits, late_call=patience, late_calls=2 * patience))
        ctx.silent = self._silent
        api, held, self._held = self._api.under(ctx), self._held, None
        with suppress(TeardownError):
            if held and (ours := self._still_ours(api, held)):
                api.delete(ours, locked=True)
        if self._is_first:
            self._ctx.writes_until = math.inf

    def _wait_out(self, theirs: LeaseObject, say: Callable[[str], None]) -> LeaseObject | None:
        ctx, duration, other = self._ctx, theirs.duration(self._ctx), theirs.spec.holder_identity
        # Clocks differ, so even an old Lease is watched long enough to see a live holder renew it.
        patience = min(duration, max(duration - theirs.age, duration * RENEW_SHARE * 2.5))
        say(f"waiting up to {patience:.0f}s to see whether {other} is still at work")
        until = ctx.now() + patience
        with View() as view:
            while (current := view.get(self._api, LEASES, self._name, NAMESPACE)) and current.spec.holder_identity:
                if current.spec != theirs.spec:
                    raise RefusedError(
                        f"another run is at work on this cluster: {current.spec.holder_identity} holds {current}"
                    )
                if ctx.now() >= until:
                    break
                if ctx.now() >= ctx.deadline + ctx.waits.late_call:
                    raise BlockedError(
                        f"the time-out ended the wait for {current}, which {other} holds",
                        f"Run again with a --timeout of more than {patience:.0f}s.",
                    )
                ctx.check()
                view.wait(min(0.25, until - ctx.now()))
        return current

    def _write(self, api: Api, current: LeaseObject | None) -> None:
        began = self._ctx.now()
        spec: Body = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": math.ceil(self._seconds),
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if current:
            self._held = api.patch(current, {"spec": spec}, locked=True)
        else:
            self._held = api.create(LEASES, {"metadata": {"name": self._name, "namespace": NAMESPACE}, "spec": spec})
        if self._held and self._is_first:
            self._ctx.lease_party = f"{api.transport.party} to renew the run's Lease"
            self._ctx.writes_until = began + self._seconds * WRITE_SHARE

    def _still_ours(self, api: Api, held: LeaseObject) -> LeaseObject | None:
        current = api.reread(held)
        return current if current and current.spec.holder_identity == self._identity else None

    def _keep(self) -> None:
        period = self._seconds * RENEW_SHARE
        api, is_renewed = self._api.under(self._renewals, read_seconds=period * 2), True
        with suppress(StoppedError):
            while self._held:
                self._renewals.sleep(period if is_renewed else period / 10)
                with self._renewing:
                    self._renewals.check()
                    is_renewed = self._renew(api)
            self._renewals.check()
            self._ctx.stop(f"lost the Lease {NAMESPACE}/{self._name}, and stopped writing")

    def _renew(self, api: Api) -> bool:
        if not (held := self._held):
            return False
        # Each renewal has a deadline, so that an answer that trickles in, or a plugin that hangs, is given up on.
        self._renewals.deadline, self._renewals.silent = self._renewals.now() + GIVE_UP_SECONDS / 2, set()
        try:
            try:
                self._write(api, held)
                return True
            except ConflictError:
                self._held = self._still_ours(api, held)
        except TeardownError as error:
            if isinstance(error, AdmissionError) and self.is_dispensable():
                self._ctx.writes_until = math.inf
                return True
            if self._is_first and self._ctx.now() > self._ctx.writes_until + GIVE_UP_SECONDS:
                self._ctx.stop(f"could not renew the Lease {NAMESPACE}/{self._name}: {error}")
        return False
