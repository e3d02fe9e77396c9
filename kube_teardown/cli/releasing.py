"""From the command line to a release: ask, let go, and say what became of the record and of what was being deleted."""

import sys
from collections.abc import Iterator

import click
import yaml

from kube_teardown import text
from kube_teardown.cli import prompt, streams
from kube_teardown.cli.printer import json_line
from kube_teardown.cli.signals import command_context, stopping_on_signals
from kube_teardown.errors import RefusedError, TeardownError
from kube_teardown.gate import terminating
from kube_teardown.options import Options
from kube_teardown.targets import lookup
from kube_teardown.targets.release import Release, release


def run(target: str, options: Options, yes: bool, is_json: bool) -> int:
    """Returns the exit code."""
    result = Release(target=target)

    def say(line: str) -> None:
        click.echo(text.line(line), err=is_json)

    try:
        with command_context(options, "teardown release") as ctx:
            cluster = lookup.open_to_release(target, options, ctx)
        ctx.check()
        if not yes:
            prompt.require_terminal()
            warning = f"This lets go of {target}, and deletes our record of it: what it holds will not be cleaned up."
            prompt.confirm(warning, cluster.target.name)
        ctx.restart()
        with stopping_on_signals(ctx.stop):
            release(cluster, say, result)
            if result.was_being_deleted:
                terminating.look(cluster, result)
    except TeardownError as error:
        if result.is_done:
            result.not_checked.append(f"what is still terminating: {error}")
        else:
            _fail(result, error)
    for line in _lines(result):
        say(line)
    _hand_over(result, is_json)
    return result.exit_code


def _fail(result: Release, error: TeardownError) -> None:
    result.outcome = "refused" if isinstance(error, RefusedError) else "failed"
    result.message, result.cause, result.exit_code = str(error), error.cause, error.exit_code
    click.echo(f"error: {text.plain(str(error))}", err=True)


def _lines(result: Release) -> Iterator[str]:
    if result.is_done:
        yield result.message
    if result.finished_steps:
        yield f"These steps were done, and what they deleted is gone: {', '.join(result.finished_steps)}."
    if result.terminating:
        yield "These are still terminating, which cannot be taken back:"
        yield from (f"  {each}" for each in result.terminating)
    elif result.is_done and result.was_being_deleted and not result.not_checked:
        yield "Nothing that a teardown deletes in the cluster is terminating."
    yield from (f"Not checked: {line}" for line in result.not_checked)
    if result.withheld:
        yield f"These annotations may hold secrets, and are not printed: {', '.join(result.withheld)}."
    if result.manifest:
        yield "To register it again, give this to `teardown register -`. A ttl then counts from that moment."


def _hand_over(result: Release, is_json: bool) -> None:
    """The manifest may be the last copy of the spec, so standard error gets it if standard output is lost."""
    document = result.manifest and yaml.safe_dump(result.manifest, sort_keys=False, explicit_start=True)
    if is_json:
        json_line(result.model_dump(mode="json"))
    elif document:
        click.echo(document, nl=False)
    if document and streams.is_lost(sys.stdout):
        click.echo(document, nl=False, err=True)
