"""The `sweep` command's table and warnings, for a user who has a Prefect server."""

from collections.abc import Callable

from kube_teardown.errors import BadInputError, NoAnswerError
from kube_teardown.flows.runtime import settings
from kube_teardown.options import Options
from kube_teardown.run_context import RunContext
from kube_teardown.targets.sweep import Sweep

ANSWER_SECONDS = 5
_LEFT_OUT = "warning: this sweep leaves no table, and warns of no expiry"


def publish(sweep: Sweep, options: Options, say: Callable[[str], None], warn: bool) -> None:
    """A temporary server would show them to nobody, so none is started."""
    try:
        if not settings.names_a_server():
            return
        settings.load()
    except BadInputError as error:
        say(f"{_LEFT_OUT}: {error}")
        return

    from kube_teardown.flows.calling import flush
    from kube_teardown.flows.runtime import bulletin, runs

    ctx = RunContext(ANSWER_SECONDS)
    try:
        with sweep.api.ctx.on_stop(lambda: ctx.stop("interrupted")):
            problem = ctx.call(runs.server_name(), runs.trouble)
    except NoAnswerError:
        problem = f"{runs.server_name()} does not answer"
    if problem:
        say(f"{_LEFT_OUT}: {problem}")
    elif bulletin.publish(sweep, options, say, warn=warn):
        flush.flush(lambda: not sweep.api.ctx.is_stopped)
