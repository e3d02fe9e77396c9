"""Delete Kubernetes clusters in the right order, and leave nothing that bills.

docs/python.md describes these names. Each is imported at its first use, so that only a flow loads Prefect.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_NAMES = {
    "errors": "BadInputError BlockedError NoSuchTargetError RefusedError StalePlanError StoppedError TeardownError "
    "TransientError",
    "clouds.scan": "DeadClusterReport ScanReport",
    "flows.delete_cluster": "delete_cluster",
    "flows.delete_machine": "delete_machine",
    "flows.scan": "scan",
    "flows.steps": "UnfinishedError",
    "flows.sweep": "sweep",
    "gate.looking": "plan read_plan status",
    "gate.saved_plan": "SavedPlan",
    "machines.options": "MachineOptions",
    "options": "Options",
    "report": "Blocker Report Resource StepReport",
    "spec": "AwsSpec AzureSpec ClusterSpec GcpSpec",
}
_HOMES = {name: f"{__name__}.{module}" for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from kube_teardown.clouds.scan import DeadClusterReport as DeadClusterReport
    from kube_teardown.clouds.scan import ScanReport as ScanReport
    from kube_teardown.errors import BadInputError as BadInputError
    from kube_teardown.errors import BlockedError as BlockedError
    from kube_teardown.errors import NoSuchTargetError as NoSuchTargetError
    from kube_teardown.errors import RefusedError as RefusedError
    from kube_teardown.errors import StalePlanError as StalePlanError
    from kube_teardown.errors import StoppedError as StoppedError
    from kube_teardown.errors import TeardownError as TeardownError
    from kube_teardown.errors import TransientError as TransientError
    from kube_teardown.flows.delete_cluster import delete_cluster as delete_cluster
    from kube_teardown.flows.delete_machine import delete_machine as delete_machine
    from kube_teardown.flows.scan import scan as scan
    from kube_teardown.flows.steps import UnfinishedError as UnfinishedError
    from kube_teardown.flows.sweep import sweep as sweep
    from kube_teardown.gate.looking import plan as plan
    from kube_teardown.gate.looking import read_plan as read_plan
    from kube_teardown.gate.looking import status as status
    from kube_teardown.gate.saved_plan import SavedPlan as SavedPlan
    from kube_teardown.machines.options import MachineOptions as MachineOptions
    from kube_teardown.options import Options as Options
    from kube_teardown.report import Blocker as Blocker
    from kube_teardown.report import Report as Report
    from kube_teardown.report import Resource as Resource
    from kube_teardown.report import StepReport as StepReport
    from kube_teardown.spec import AwsSpec as AwsSpec
    from kube_teardown.spec import AzureSpec as AzureSpec
    from kube_teardown.spec import ClusterSpec as ClusterSpec
    from kube_teardown.spec import GcpSpec as GcpSpec
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
