"""Tables as `kubectl get` prints them, and one target's standing."""

import textwrap
from collections.abc import Iterator, Sequence

import click
from rich.cells import cell_len
from rich.text import Text

from kube_teardown import text
from kube_teardown.cli.printer import Printer, json_line
from kube_teardown.gate import overview
from kube_teardown.gate.standing import Status
from kube_teardown.targets import expiry

STYLES = {
    **dict.fromkeys(("due", "blocked", "stalled", "expired"), "yellow"),
    **dict.fromkeys(("malformed", "unknown", "take"), "red"),
    **dict.fromkeys(("deleting", "emptied"), "cyan"),
}
GAP = "   "
INDENT = "    "
MOST_DETAIL_LINES = 3


def table(printer: Printer, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The last column is free text. In a pipe each row is one line; a terminal gets what does not fit below it."""
    rows = [head, *([text.line(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(head) - 1)]
    room = printer.console.width if printer.console.is_terminal else None
    printer.console.print(Text("\n").join(line for row in rows for line in _lines(row, widths, room)))


def _lines(row: Sequence[str], widths: Sequence[int], room: int | None) -> Iterator[Text]:
    *cells, last = row
    line = Text(GAP.join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + GAP)
    line.stylize(STYLES.get(cells[1], ""), widths[0], widths[0] + len(GAP) + len(cells[1]))
    fits = room is None or len(line) + cell_len(last) <= room
    line.append(last if fits else "")
    line.rstrip()
    yield line
    if room and not fits:
        width = max(room - len(INDENT), 20)
        below = textwrap.wrap(last, width, max_lines=MOST_DETAIL_LINES, placeholder=" ...", break_on_hyphens=False)
        yield from (Text(INDENT + each, "dim") for each in below)


def json_lines(found: Sequence[Status]) -> None:
    for each in found:
        json_line(each.model_dump(mode="json"))


def say_gaps(found: Sequence[Status]) -> None:
    """Names what the table could not check, once for each cause."""
    for line in sorted({line for each in found for line in each.not_checked if line.startswith("whether ")})[:5]:
        if "not allowed to list" in line:
            click.echo(text.line(f"not checked: {line}"), err=True)


def standing(printer: Printer, found: Status) -> None:
    when = f" ({expiry.show(found.expires_at)})" if found.expires_at else ""
    is_new = found.detail and found.detail != found.message
    facts = {
        "State": f"{found.state}: {found.detail}" if is_new else found.state,
        "Expires": overview.expires(found) + when,
        "Protected": "yes" if found.protected else "no",
        "Run": found.whose_run or ("unknown" if found.run_alive is None else "none is alive"),
    }
    for name, value in facts.items():
        printer.line(f"{name + ':':<11}{value}")
