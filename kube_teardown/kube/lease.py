"""A Lease, which keeps other runs away, from whatever machine.

An unattended run offers to make way, in an annotation of its Lease. A person's run takes that up in another. The
holder then stops, and makes the asker the holder, so the Lease is never free for a third run in between.

A run that is denied `kube-system` holds its Lease in our own namespace, where an older release does not look. So it
reads the one in `kube-system` at each renewal, and gives way to whoever takes that.
"""

import math
import os
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from pydantic import Field

from kube_teardown.call_threads import spawn
from kube_teardown.errors import BlockedError, RefusedError, StoppedError, TeardownError
from kube_teardown.kube import places
from kube_teardown.kube.api import Api, Body
from kube_teardown.kube.errors import AdmissionError, ConflictError, ForbiddenError, UnavailableError
from kube_teardown.kube.objects import Kind, Model, Object
from kube_teardown.kube.places import OWN, SYSTEM
from kube_teardown.kube.rival import Rival
from kube_teardown.kube.view import View
from kube_teardown.run_context import RunContext

RENEW_SHARE = 1 / 6
"""The share of a Lease's duration after which it is renewed."""
WRITE_SHARE = 2 / 3
"""The share of its duration in which writes may begin. The rest is for those under way."""
GIVE_UP_SECONDS = 120
"""How long writes are held back for a Lease that cannot be renewed, before the run is stopped."""
MAKE_WAY_DURATIONS = 5
"""How many of its Lease's durations a run that was asked to stop may take over it."""
OFFER = "kube-teardown.dev/makes-way"
"""Holds the holder's identity, since an older release that takes a Lease over leaves its annotations as they are."""
REQUEST = "kube-teardown.dev/asked-by"
STOP_IT = "Wait for it to end, or stop the first run (Ctrl-C in its terminal, or Cancel in Prefect's UI) and run again"


class _LeaseSpec(Model):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    renew_time: datetime | None = None


class LeaseObject(Object):
    spec: _LeaseSpec = Field(default_factory=_LeaseSpec)

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.spec.renew_time).total_seconds() if self.spec.renew_time else 0

    @property
    def makes_way(self) -> bool:
        return self.annotations.get(OFFER, "") == (self.spec.holder_identity or None)

    @property
    def asker(self) -> str:
        """The person's run that has asked the holder to stop, if one has."""
        return self.annotations.get(REQUEST, "") if self.makes_way else ""

    def duration(self, ctx: RunContext) -> float:
        """How long another's Lease is respected: as long as it states, and at least as long as ours would last."""
        return max(ctx.waits.lease, self.spec.lease_duration_seconds or 0)


LEASES = Kind("Lease", "coordination.k8s.io", "leases", LeaseObject)


def holder(api: Api, name: str) -> str | None:
    """Returns who seems to hold the Lease, by our clock. It saves starting a run in vain; only `acquire` decides."""

    def holder_in(namespace: str) -> str | None:
        lease = api.get(LEASES, name, namespace)
        return lease.spec.holder_identity if lease and abs(lease.age) < lease.duration(api.ctx) else None

    found = holder_in(SYSTEM)
    with suppress(ForbiddenError):
        found = found or (holder_in(OWN) if places.is_own_in_use(api) else None)
    return found


class Lease:
    def __init__(self, api: Api, name: str, purpose: str, beside: "Lease | None" = None, namespace: str = SYSTEM):
        """A Lease that is held `beside` the run's first one stops the run if it is lost, but holds no write back."""
        self.api, self._ctx, self.name, self.namespace = api, api.ctx, name, namespace
        self._first: Lease = beside or self
        self._is_first = beside is None
        self._rival, self._renewed_at = Rival(), 0.0
        self._in_doubt: set[Lease] = beside._in_doubt if beside else set()
        """The run's Leases that have a rival in the other namespace. While there is one, writes are held back."""
        self._holding_back: threading.Lock = beside._holding_back if beside else threading.Lock()
        self._seconds = api.ctx.waits.lease
        self._dead: set[str | None] = beside._dead if beside else set()
        """Holders that were waited out."""
        self._silent: set[str] = beside._silent if beside else set()
        """Parties that did not answer when one of the run's Leases was given up."""
        ours = f"{purpose} on {socket.gethostname()} (pid {os.getpid()}, {secrets.token_hex(3)})"
        self._identity: str = beside._identity if beside else ours
        self._held: LeaseObject | None = None
        self._asked: LeaseObject | None = None
        """The Lease with our request on it, until we hold it."""
        self.has_waited = False
        """Whether another run had it first, and so may have done something since our last look."""
        # Renewing has a context of its own: it goes on while the run's writes are held back, and after the deadline.
        self._renewals = RunContext(waits=api.ctx.waits, clock=api.ctx.clock)
        self._renewing = threading.Lock()
        self.is_dispensable: Callable[[], bool] = lambda: False
        """Whether the run may go on if a webhook denies a renewal."""

    @property
    def is_held(self) -> bool:
        return self._held is not None

    def acquire(self, say: Callable[[str], None]) -> None:
        """Takes the Lease. Waits for a holder that is dead or makes way, and raises RefusedError for any other."""
        while not self._held:
            current = self.api.get(LEASES, self.name, self.namespace)
            if current and self._is_anothers(current) and current.spec.holder_identity not in self._dead:
                self.has_waited = True
                if not (current := self._wait_out(current, say)):
                    continue
                self._rival.bury(current.spec)  # In case we may not take it, and go to the other namespace.
            began = self._ctx.now()
            with suppress(ConflictError):
                self._write(self.api, current)
            if self._held:
                self._asked = None
                # Only now is the holder known to be dead: a watch that hangs shows no renewals either.
                self._dead.add(current.spec.holder_identity if current else None)
                self._allow_writes(began)
                self._renewals = RunContext(waits=self._ctx.waits, clock=self._ctx.clock)
                spawn(partial(self._keep, self._renewals), "lease")

    def is_contested(self) -> bool:
        """Whether another run, which may be alive, holds the Lease of this name in the other namespace."""
        theirs = self._rivals(self.api)
        return bool(theirs and not self._rival.is_buried(theirs.spec))

    def wait_for_rival(self, say: Callable[[str], None], twin: "Lease | None" = None) -> None:
        """As `acquire`, for the Lease in the other namespace. `twin` takes that over, if we may write there."""
        self.has_waited = True
        if twin:
            with suppress(ForbiddenError, AdmissionError):
                twin.acquire(say)
            self._rival = twin._rival
        while (theirs := self._rivals(self.api)) and not self._rival.is_buried(theirs.spec):
            if dead := self._wait_out(theirs, say):
                self._rival.bury(dead.spec)

    def _is_anothers(self, lease: LeaseObject) -> bool:
        return lease.spec.holder_identity not in (None, "", self._identity)

    def _rivals(self, api: Api) -> LeaseObject | None:
        theirs = api.get(LEASES, self.name, SYSTEM if self.namespace == OWN else OWN)
        return theirs if theirs and self._is_anothers(theirs) else None

    def abandon(self) -> None:
        """Stops renewing and lets the Lease run out, for when a write of ours may still be under way."""
        self._renewals.stop("the Lease was given up")
        self._silent.update(self._ctx.silent)
        if self.api.transport.party not in self._silent:
            with self._renewing:  # A renewal that is under way ends within `Waits.stopped_call`.
                self._silent.update(self._renewals.silent)

    def release(self) -> None:
        """Deletes the Lease, or hands it to the run that asked for it.

        If the server does not answer within `Waits.stopped_call`, it runs out by itself.
        """
        self.abandon()
        patience = self._ctx.waits.stopped_call
        ctx = RunContext(0, waits=replace(self._ctx.waits, late_call=patience, late_calls=2 * patience))
        ctx.silent = self._silent
        api, known = self.api.under(ctx), self._held or self._asked
        self._held = self._asked = None
        with suppress(TeardownError):
            # A request or a hand-over can come between our read and our write.
            if known and not self._let_go(api, known):
                self._let_go(api, known)
        self._in_doubt.discard(self)
        if self._is_first:
            self._ctx.writes_until = math.inf

    def _let_go(self, api: Api, known: LeaseObject) -> bool:
        """Returns False after a conflict."""
        if not (current := api.reread(known)):
            return True
        is_ours = current.spec.holder_identity == self._identity
        try:
            if current.asker == self._identity:
                api.patch(current, {"metadata": {"annotations": {REQUEST: None}}}, locked=True)
            elif is_ours and current.asker:
                self._make_way(current.asker)
                api.patch(current, self._held_by(current.asker), locked=True)
            elif is_ours:
                api.delete(current, locked=True)
        except (ConflictError, UnavailableError) as error:
            return error.status != 409
        return True

    def _make_way(self, asker: str) -> None:
        self._ctx.stop(f"made way for {asker}, which a person started", "yielded")

    def _wait_out(self, theirs: LeaseObject, say: Callable[[str], None]) -> LeaseObject | None:
        """Returns the Lease once it has run out, and None once it has another holder or none."""
        ctx, other = self._ctx, theirs.spec.holder_identity
        may_ask, patience = theirs.makes_way and not ctx.unattended, self._patience(theirs)
        if not may_ask:
            say(f"waiting up to {patience:.0f}s to see whether {other} is still at work")
        else:
            say(f"asking {other} to make way: nobody attends that run")
        until, give_up = ctx.now() + patience, ctx.now() + MAKE_WAY_DURATIONS * theirs.duration(ctx)
        with View() as view:
            while current := view.get(self.api, LEASES, self.name, theirs.namespace):
                ctx.check()
                if current.spec.holder_identity != other:
                    break
                if current.spec != theirs.spec:
                    if not may_ask or ctx.now() > give_up:
                        raise self._refusal(current, may_ask)
                    theirs, until = current, ctx.now() + current.duration(ctx)
                if may_ask and not current.asker:
                    may_ask = self._ask(current)
                # Whoever has asked gets the first chance at a Lease that is left to run out.
                elif ctx.now() >= until + (current.duration(ctx) if current.asker and not may_ask else 0):
                    return current
                if ctx.now() >= ctx.deadline + ctx.waits.late_call:
                    raise BlockedError(
                        f"the time-out ended the wait for {current}, which {other} holds",
                        f"Run again with a --timeout of more than {patience:.0f}s.",
                    ).because("lease-held")
                view.wait(0.25)
        return None

    def _ask(self, theirs: LeaseObject) -> bool:
        """Returns whether we are allowed to."""
        self._asked = theirs  # Before the write, whose answer may be lost.
        try:
            with suppress(ConflictError):
                self.api.patch(theirs, {"metadata": {"annotations": {REQUEST: self._identity}}}, locked=True)
        except (ForbiddenError, AdmissionError):
            return False
        return True

    def _patience(self, theirs: LeaseObject) -> float:
        """Clocks differ, so even an old Lease is watched long enough to see a live holder renew it."""
        duration = theirs.duration(self._ctx)
        return min(duration, max(duration - theirs.age, duration * RENEW_SHARE * 2.5))

    def _refusal(self, theirs: LeaseObject, has_asked: bool) -> RefusedError:
        held = f"another run is at work on this cluster: {theirs.spec.holder_identity} holds {theirs}"
        if self._ctx.unattended:
            return RefusedError(f"{held}. The cluster is left to that run").because("lease-held")
        ignored = ", and has not made way when asked" if has_asked else ""
        return RefusedError(f"{held}{ignored}. {STOP_IT}").because("lease-held")

    def _held_by(self, identity: str, offers: bool = False) -> Body:
        spec = {
            "holderIdentity": identity,
            "leaseDurationSeconds": math.ceil(self._seconds),
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        return {"metadata": {"annotations": {OFFER: identity if offers else None, REQUEST: None}}, "spec": spec}

    def _write(self, api: Api, current: LeaseObject | None) -> None:
        body = self._held_by(self._identity, offers=bool(self._ctx.unattended))
        if not current:
            offer = {OFFER: self._identity} if self._ctx.unattended else {}
            metadata = {"name": self.name, "namespace": self.namespace, "annotations": offer}
            self._held = api.create(LEASES, body | {"metadata": metadata})
        else:  # A renewal leaves a request where it is.
            self._held = api.patch(current, {"spec": body["spec"]} if self._held else body, locked=True)

    def _allow_writes(self, began: float) -> None:
        self._renewed_at = began
        with self._holding_back:
            if self._is_first and not self._in_doubt:
                self._ctx.lease_party = f"{self.api.transport.party} to renew the run's Lease"
                self._ctx.writes_until = began + self._seconds * WRITE_SHARE

    def _give_way(self, api: Api) -> None:
        """Holds writes back for a holder in the other namespace, and stops the run if that one stays.

        From `kube-system` this matters only after a gap in the renewals, in which another run may have taken us for
        dead. It could not take our Lease away, so nothing else shows that.
        """
        now, theirs = self._ctx.now(), None
        if self.namespace == OWN:
            theirs = self._rivals(api)
        elif now > self._renewed_at + self._seconds * WRITE_SHARE and places.look(api):
            with suppress(ForbiddenError):
                theirs = self._rivals(api)
        verdict = self._rival.judge(theirs and theirs.spec, now, theirs.duration(self._ctx) if theirs else 0)
        with self._holding_back:
            if theirs and verdict != "none":
                self._in_doubt.add(self)
                self._ctx.lease_party = f"{theirs.spec.holder_identity} to give up {theirs}"
                self._ctx.writes_until = min(self._ctx.writes_until, now)
                if verdict == "at work" or self.namespace == SYSTEM:
                    self._ctx.stop(f"{theirs.spec.holder_identity} has taken {theirs}, so we stopped", "lease-lost")
            elif self in self._in_doubt:
                self._in_doubt.remove(self)
                if not self._in_doubt and not self._first.is_held:
                    self._ctx.writes_until = math.inf

    def _still_ours(self, api: Api, held: LeaseObject) -> LeaseObject | None:
        current = api.reread(held)
        return current if current and current.spec.holder_identity == self._identity else None

    def _keep(self, renewals: RunContext) -> None:
        period = self._seconds * RENEW_SHARE
        api, is_renewed = self.api.under(renewals, read_seconds=period * 2), True
        with suppress(StoppedError):
            while self._held:
                renewals.sleep(period if is_renewed else period / 10)
                with self._renewing:
                    renewals.check()
                    is_renewed = self._renew(api)
            renewals.check()
            self._ctx.stop(f"lost the Lease {self.namespace}/{self.name}, and stopped writing", "lease-lost")

    def _renew(self, api: Api) -> bool:
        if not (held := self._held):
            return False
        # Each renewal has a deadline, so that an answer that trickles in, or a plugin that hangs, is given up on.
        self._renewals.deadline, self._renewals.silent = self._renewals.now() + GIVE_UP_SECONDS / 2, set()
        try:
            try:
                began = self._ctx.now()
                self._write(api, held)
                if self._held:
                    self._give_way(api)
                    self._allow_writes(began)
                return True
            except ConflictError:
                self._held = ours = self._still_ours(api, held)
                if ours and ours.asker:
                    self._make_way(ours.asker)
        except TeardownError as error:
            if isinstance(error, AdmissionError) and self.is_dispensable():
                self._ctx.writes_until = math.inf
                return True
            if self._is_first and self._ctx.now() > self._ctx.writes_until + GIVE_UP_SECONDS:
                self._ctx.stop(f"could not renew the Lease {self.namespace}/{self.name}: {error}", "lease-lost")
        return False
