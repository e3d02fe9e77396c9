"""What a teardown has deleted that is not gone yet. No one can take such a deletion back, so `release` names it."""

from collections.abc import Iterable

from kube_teardown.errors import StoppedError, TeardownError
from kube_teardown.gate.step import Step, Steps
from kube_teardown.gate.teardown import new_report
from kube_teardown.keeping.externals import EVERY_CUSTOM_KIND
from kube_teardown.kube.objects import Object
from kube_teardown.kube.view import View
from kube_teardown.report import Named
from kube_teardown.tables import order
from kube_teardown.targets.cluster import Cluster
from kube_teardown.targets.release import Release


def look(cluster: Cluster, result: Release) -> None:
    """Fills in the result. It does not try a workload cluster that `release` could not reach."""
    if not cluster.connected:
        result.not_checked.append("what is still terminating: the cluster could not be reached")
        return
    steps = Steps.from_table(cluster, new_report(result.target))
    with View() as view:
        for name in order.needing_workload():
            try:
                going = [obj for obj in _objects(steps.by_name[name], view) if obj.terminating]
            except StoppedError:
                raise
            except TeardownError as error:
                result.not_checked.append(f"what {name} left terminating: {error}")
            else:
                result.terminating += (Named(kind=o.type.name, namespace=o.namespace, name=o.name) for o in going)


def _objects(step: Step, view: View) -> Iterable[Object]:
    """Lists the step's kinds where it can, since `find` refuses a cluster that has been protected meanwhile."""
    if EVERY_CUSTOM_KIND in step.kinds and not step.cluster.deletes_external_resources:
        return ()
    if step.kinds and EVERY_CUSTOM_KIND not in step.kinds:
        return [obj for kind in step.kinds for obj in step.cluster.workload.list(kind.metadata_only)]
    return [finding.obj for finding in step.find(view) if finding.obj and finding.listed]
