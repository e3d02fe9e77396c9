"""What a flow raises when its steps did not finish."""

from kube_teardown.errors import TeardownError
from kube_teardown.report import Report


class UnfinishedError(TeardownError):
    """The cluster or the machine is not gone. `report` says why."""

    def __init__(self, report: Report):
        super().__init__(report.message)
        self.report, self.exit_code, self.cause = report, report.exit_code, report.cause
