"""How users name one machine, and the choices of a run that deletes it."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from kube_teardown.errors import BadInputError
from kube_teardown.form import with_plain_fields
from kube_teardown.options import Options, Reason
from kube_teardown.spec import LABEL, NAME, Duration
from kube_teardown.tables import systems
from kube_teardown.targets import spelling


@dataclass(frozen=True)
class MachineName:
    type: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        type_, _, rest = text.partition("/")
        namespace, slash, name = rest.rpartition("/")
        well_formed = len(rest) <= 317 and re.fullmatch(NAME, name) and (not slash or re.fullmatch(LABEL, namespace))
        if type_ not in (types := systems.machine_types()) or not well_formed:
            meant = [f"{each}/{rest}" for each in spelling.near(type_, types)[:1] if well_formed]
            raise BadInputError(
                f"{text[:300]!r} is not a machine; write TYPE/[NAMESPACE/]NAME, where TYPE is one of {', '.join(types)}"
                + spelling.did_you_mean(meant)
            )
        return cls(type_, namespace, name)


class MachineOptions(BaseModel):
    """How to delete one machine."""

    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=with_plain_fields)

    timeout: Duration = Field("30m", description="Give up, and name the blockers, after this long: 90s, 10m, 1h30m.")
    reason: Reason = Field("", description="Why it is deleted, for the report. Write no secret.")
    ignore_not_found: bool = Field(False, description="A machine that does not exist is no error.")
    allow_exec: list[str] = Field([], description="Commands that a kubeconfig from a Secret may run.")
    kubeconfig: str | None = Field(
        None, description="A kubeconfig's path on the machine that runs the flow. Empty means the service's own."
    )
    context: str | None = Field(None, description="The management cluster's context. Empty means the service's own.")
    uid: str | None = Field(None, title="UID", description="Refuse unless the machine has this UID.")

    def for_cluster(self) -> Options:
        return Options.model_validate(self.model_dump(exclude={"uid"}))
