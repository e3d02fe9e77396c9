"""The one model behind the terminal, the Prefect artifact and the JSON. Its fields are a contract."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel

from kube_teardown.errors import BlockedError, TeardownError

Outcome = Literal["planned", "deleted", "in-progress", "blocked", "refused", "failed"]
State = Literal["pending", "skipped", "done", "blocked", "failed"]
Action = Literal["delete", "keep", "wait"]
Via = Literal["direct", "deployment", "event", "sweep", "record-deleted", ""]
TTL = "ttl"
"""The actor of a teardown that nobody asked for, but whose time had come."""
LEFT_OVER_EXIT_CODE = 5
CALLED_OFF = ("cancelled", "yielded")
"""The causes of a run that was stopped on purpose. Nothing has gone wrong, so nobody is alerted."""


def now() -> datetime:
    return datetime.now(UTC)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%F %T} UTC"


def asked_by(actor: str, via: Via) -> str:
    """Who asked or, failing that, what is known of it."""
    if actor:
        return "by its ttl" if actor == TTL else f"by {actor}"
    ways = {
        "direct": "by a command whose identity is not known",
        "deployment": "by someone in Prefect",
        "event": "by an event",
        "sweep": "by a sweep",
        "record-deleted": "by whoever deleted its record",
    }
    return ways.get(via, "by someone who is not known")


def worst(*exit_codes: int) -> int:
    """The code for several targets. Any failure comes before something left over."""
    return max(exit_codes, key=lambda code: 0.5 if code == LEFT_OVER_EXIT_CODE else code)


def title(kind: str, namespace: str, name: str) -> str:
    """`Service shop/web`, or `Node worker-1`."""
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}".strip()


def ids_in(external_id: str) -> list[str]:
    """In a form that both sides share: a volume may write its disk as `CLOUD://ZONE/ID`."""
    return [id.rpartition("/")[2].lower() for id in external_id.split(", ") if id]


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


def total(costs: Iterable[float | None]) -> float | None:
    """None if no cost is known."""
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 2) if known else None


def estimate(amount: float, prices: str) -> str:
    return f"about {dollars(amount)} a month (an estimate; prices: {prices})"


class Named(BaseModel):
    kind: str
    namespace: str = ""
    name: str

    def __str__(self) -> str:
        return title(self.kind, self.namespace, self.name)


class Resource(Named):
    action: Action
    reason: str = ""
    api_group: str = ""
    uid: str = ""
    external_id: str = ""
    """The disk or the address behind it, where that is known."""
    left_over: bool = False
    """It stays and may bill, and the user did not keep it by a sign or an option."""
    monthly_cost_usd: float | None = None
    """An estimate, where it is known. Only the cloud's own row has it, and not the volume or Service in front."""

    @property
    def cost(self) -> str:
        return "" if self.monthly_cost_usd is None else dollars(self.monthly_cost_usd)


class Item(Named):
    """A thing in the account of a teardown."""

    step: str = ""
    reason: str = ""
    external_id: str = ""
    left_over: bool = False
    earlier: bool = False
    """Only an earlier run saw it."""

    @classmethod
    def of(cls, step: str, resource: Resource, **changed: str) -> Self:
        return cls.model_validate(resource.model_dump() | {"step": step} | changed)

    @property
    def with_id(self) -> str:
        return f"{self} ({self.external_id})" if self.external_id not in ("", self.name) else str(self)


class Account(BaseModel):
    """A whole teardown, over all its runs so far. The asker, the reason and the start are the first ones."""

    uid: str = ""
    """Its record's UID, which tells it from another teardown of a cluster with this name."""
    started_at: datetime | None = None
    actor: str = ""
    via: Via = ""
    reason: str = ""
    gone: dict[str, int] = {}
    """How many things of each kind were seen to go."""
    went: list[Item] = []
    """Those of them whose names are known."""
    kept: list[Item] = []
    more_kept: int = 0
    """How many more things stay than `kept` names."""

    @property
    def what_went(self) -> str:
        return ", ".join(f"{count} {kind}" for kind, count in sorted(self.gone.items()))

    @property
    def origin(self) -> str:
        """`at TIME by WHOM: REASON`."""
        when = f"at {moment(self.started_at)} " if self.started_at else ""
        return when + asked_by(self.actor, self.via) + (f": {self.reason}" if self.reason else "")


class Blocker(Named):
    reason: str
    remedy: str = ""

    @classmethod
    def of(cls, error: BlockedError) -> Self:
        return cls(
            kind=error.kind,
            namespace=error.namespace,
            name=error.name,
            reason=error.reason,
            remedy=error.remedy,
        )

    @property
    def sentence(self) -> str:
        return f"{self}: {self.reason}" if self.name else self.reason


class StepReport(BaseModel):
    name: str
    state: State = "pending"
    seconds: float = 0.0
    resources: list[Resource] = []
    blockers: list[Blocker] = []
    notes: list[str] = []
    """Warnings, ways out that were taken, and what was looked at."""
    remaining: int = 0
    """How many of the resources are not gone yet."""
    cause: str = ""
    """Why it is `blocked` or `failed`, in the words of the report's `cause`."""
    done_earlier: bool = False
    """An earlier run finished it, which is why this one skips it."""
    gone_earlier: int = 0
    """How many things earlier runs saw go in it."""

    @property
    def word(self) -> str:
        """Its state as people read it."""
        if self.state == "skipped" and self.done_earlier:
            return "done earlier"
        return self.cause if self.cause in CALLED_OFF else self.state

    @property
    def gone(self) -> int:
        """How many of its resources have gone. It may be read while the step is still adding some."""
        return max(0, sum(resource.action != "keep" for resource in list(self.resources)) - self.remaining)


class Report(BaseModel):
    target: str
    outcome: Outcome = "in-progress"
    steps: list[StepReport] = []
    message: str = ""
    """Why the outcome is not `deleted` or `planned`, or what --strict objects to."""
    cause: str = ""
    """The same as a fixed word, for scripts."""
    not_checked: list[str] = []
    exit_code: int = 0
    left_over: int = 0
    """How many things stay that may bill and that the user did not keep, those that earlier runs saw included."""
    monthly_cost_usd: float | None = None
    """The sum for what is kept and has a known cost."""
    prices: str = ""
    """Where the prices come from."""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    flow_run_id: str = ""
    reason: str = ""
    """Why, in the asker's own words."""
    actor: str = ""
    """The Kubernetes or cloud identity that asked, or `ttl`. Empty if nothing shows it."""
    via: Via = ""
    """How the run was asked for. `direct` is a command or a Python call."""
    ran_as: str = ""
    """The identity of the run's credentials. In a deployment's run it is the worker's."""
    teardown: Account | None = None
    """The account of the whole teardown, once that has begun."""

    @property
    def kept_unlisted(self) -> list[Item]:
        """What the account says stays, and no step of this run lists."""
        return [each for each in self.teardown.kept if each.earlier or not each.step] if self.teardown else []

    @property
    def is_resumed(self) -> bool:
        """Whether the teardown began before this run."""
        return bool(self.teardown and self.teardown.started_at != self.started_at)

    @property
    def word(self) -> str:
        """Its outcome as people read it."""
        return self.cause if self.cause in CALLED_OFF else self.outcome

    @property
    def what_it_costs(self) -> str:
        """A sentence on the cost of what is kept. Empty if none is known."""
        if self.monthly_cost_usd is None:
            return ""
        count = sum(each.monthly_cost_usd is not None for step in self.steps for each in step.resources)
        return f"Of what is kept, {count} with a known price: {estimate(self.monthly_cost_usd, self.prices)}."

    @property
    def has_failed(self) -> bool:
        """Whether the run did not do what it was asked to. One that only left something under --strict did."""
        return self.exit_code not in (0, LEFT_OVER_EXIT_CODE)

    @property
    def what_is_left(self) -> str:
        """The count for a run's last line."""
        kept = sum(each.action == "keep" and not each.left_over for step in self.steps for each in step.resources)
        kept += sum(each.earlier and not each.left_over for each in self.kept_unlisted)
        counts = {"not gone yet": sum(step.remaining for step in self.steps) if self.outcome != "planned" else 0}
        counts |= {"left over": self.left_over, "kept": kept, "not checked": len(self.not_checked)}
        return ", ".join(f"{count} {word}" for word, count in counts.items() if count or word == "left over")

    def step(self, name: str) -> StepReport:
        return next(step for step in self.steps if step.name == name)

    def end_with(self, error: TeardownError) -> Self:
        outcomes: dict[int, Outcome] = {3: "blocked", 4: "refused"}
        self.outcome = outcomes.get(error.exit_code, "failed")
        self.message, self.exit_code, self.cause = str(error), error.exit_code, error.cause
        return self
