"""The checks on the record that say whether a step may go on."""

from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.gate.step import Step
from kube_teardown.tables import order


def refuse_out_of_turn(step: Step) -> None:
    record = step.record
    if earlier := list(filter(record.is_pending, order.before(step.name))):
        finalizer = record.finalizer(earlier[0])
        evidence = f" (the finalizer {finalizer} remains)" if finalizer in record.finalizers else ""
        raise RefusedError(f"{step.name} must wait for {', '.join(earlier)}{evidence}")


def check_record(step: Step) -> None:
    """Raises if the record is protected, or has gone too early. It is called before each batch of deletes."""
    record = step.record
    record.guard()
    if record.gone and record.finalizer(step.name) in record.finalizers and not step.outlives_record:
        raise TeardownError(
            f"{record} is gone, but {step.name} had not finished: someone removed its finalizers. "
            "What the cluster held may be left"
        )
