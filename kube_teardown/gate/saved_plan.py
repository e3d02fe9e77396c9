"""The file of `plan --out` and `delete --plan`. docs/plans.md describes its format."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kube_teardown.errors import BadInputError, BlockedError, RefusedError, TeardownError
from kube_teardown.gate import binding
from kube_teardown.gate.binding import MOST_THINGS, Draft
from kube_teardown.gate.plan import plan
from kube_teardown.gate.step import Steps
from kube_teardown.options import Options
from kube_teardown.report import Report
from kube_teardown.tables.clouds import CLOUDS
from kube_teardown.targets.cluster import Cluster
from kube_teardown.validation import explain

KIND, FORMAT = "kube-teardown plan", 1
MOST_BYTES = 32 * 1024 * 1024
OPEN = {"timeout", "confirm_timeout", "step", "strict", "remove_finalizers", "ignore_not_found", "reason"}
"""The options that a plan leaves to the run. They add nothing to what is deleted."""
ACCESS = {"kubeconfig", "context", "allow_exec"}
"""The ways to the cluster, which may differ on the machine that applies the plan."""
PINNED = Options.model_fields.keys() - OPEN - ACCESS - {"uid", "plan"}
STORED = PINNED | ACCESS - {"kubeconfig"}


class SavedPlan(BaseModel):
    """What was reviewed, and is allowed to go."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["kube-teardown plan"]
    format: Literal[1]
    created_at: datetime
    target: str
    uid: str | None
    options: Options
    approves: list[str] = Field(max_length=MOST_THINGS)
    report: Report

    def bind(self, given: Options = Options()) -> Options:  # noqa: B008
        """The options that apply this plan. `given` may add a time-out and the like, but no choice of its own."""
        changed = given.model_dump(exclude_defaults=True).keys()
        if others := sorted(name for name in changed & PINNED if getattr(given, name) != getattr(self.options, name)):
            is_of_a_cloud = others[0] in (*CLOUDS, "cloud_expected")
            flag = f"{given.cloud_flags} option" if is_of_a_cloud else "--" + others[0].replace("_", "-")
            raise BadInputError(f"the plan was not made with this {flag}; leave it out, or save a new plan with it")
        stored = {name: getattr(self.options, name) for name in STORED - changed}
        return given.model_copy(update=stored | {"uid": self.uid, "plan": binding.packed(self.approves)})


def save(cluster: Cluster, file: Path) -> Report:
    """Makes a plan, and writes it unless the report has failed."""
    looked: list[Steps] = []

    def draft(steps: Steps) -> None:
        steps.binding = Draft(steps.cluster)
        looked.append(steps)

    report = plan(cluster, prepare=draft)
    try:
        if not report.exit_code:
            _write(_of(cluster, looked[0]), file)
    except TeardownError as error:
        report.end_with(error)
    return report


def _of(cluster: Cluster, steps: Steps) -> SavedPlan:
    assert isinstance(steps.binding, Draft)
    if unseen := next((step for step in steps if step.report.blockers and not step.rows.has_looked), None):
        raise BlockedError(f"no plan is saved, since {unseen.name} cannot look: {unseen.report.blockers[0].sentence}")
    if len(things := steps.binding.things) > MOST_THINGS:
        raise RefusedError(f"a saved plan holds at most {MOST_THINGS:,} things, and this one has {len(things):,}")
    return SavedPlan(
        kind="kube-teardown plan",
        format=1,
        created_at=datetime.now(UTC).replace(microsecond=0),
        target=str(cluster.target),
        uid=cluster.uid,
        options=cluster.options,
        approves=sorted(things),
        report=steps.report,
    )


def _write(saved: SavedPlan, file: Path) -> None:
    content = saved.model_dump(mode="json")
    content["options"] = saved.options.model_dump(mode="json", include=STORED, exclude_defaults=True)
    data = json.dumps(content | {"checksum": _checksum(content)}, indent=2).encode() + b"\n"
    if len(data) > MOST_BYTES:
        raise RefusedError(f"a saved plan is at most {MOST_BYTES >> 20} MiB, and this one is larger")
    try:
        file.write_bytes(data)
    except OSError as error:
        raise BadInputError(f"cannot write the plan to {file}: {error.strerror}") from None


def read(file: BinaryIO, name: str) -> SavedPlan:
    if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise BadInputError(f"{name} is larger than a saved plan can be, which is {MOST_BYTES >> 20} MiB")
    try:
        content = json.loads(data)
        _check(content, name)
    except (ValueError, RecursionError) as error:
        where = f" ({error.msg}: line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise BadInputError(f"{name} is damaged, or is no saved plan: it is not JSON{where}") from None
    try:
        return SavedPlan.model_validate(content)
    except ValidationError as error:
        raise BadInputError(f"{name} cannot be applied by this release: {explain(error, SavedPlan)}") from None


def _check(content: Any, name: str) -> None:
    if not isinstance(content, dict) or content.get("kind") != KIND:
        raise BadInputError(f"{name} is no saved plan; `teardown plan TARGET --out FILE` makes one")
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise BadInputError(f"{name} was saved in format {version}, by a newer kube-teardown")
    if content.pop("checksum", None) != _checksum(content):
        raise BadInputError(f"{name} is damaged, or was edited: its checksum does not match; save a new plan")


def _checksum(content: Any) -> str:
    """The same however a tool lays the JSON out, and whether it writes 0.0 or 0."""
    plain = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(plain.encode()).hexdigest()
