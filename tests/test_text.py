import html
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kube_teardown import durations, text

MARKUP = st.text("ab `*_[]()<>|#!~&\\:/@\n\x1b")


@given(st.text())
def test_no_control_character_reaches_a_terminal(value):
    assert not [char for char in text.line(value) if unicodedata.category(char) == "Cc"]


@given(MARKUP)
def test_text_stays_text_in_a_markdown_table(value):
    page = MarkdownIt("commonmark").enable("table").render(f"| h |\n|---|\n| x{text.markdown(value)}x |")
    cell = page.partition("<td>")[2].rpartition("</td>")[0]
    cell = cell.replace("<code>", "").replace("</code>", "")
    assert "<" not in cell
    assert html.unescape(cell) == f"x{text.line(value)}x"


def test_an_arn_is_written_as_it_is_and_an_address_as_code():
    arn = "arn:aws:elasticloadbalancing:eu-central-1:123456789012:loadbalancer/net/a1/b2"
    assert text.markdown(f"{arn}, https://a.example/?b&c, me@a.example") == (
        f"{arn}, `https://a.example/?b&c`, `me@a.example`"
    )


@given(MARKUP)
def test_text_cannot_leave_its_code_block(value):
    (token,) = MarkdownIt().parse(text.code_block(value))
    assert token.content == text.plain(value) + "\n"


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("45s", 45), ("10m", 600), ("1h30m", 5400), ("4m12s", 252), ("7d", 604800), ("1d12h", 129600)],
)
def test_durations_are_read_and_shown_alike(written, seconds):
    assert (durations.parse(written), durations.show(seconds)) == (seconds, written)


@pytest.mark.parametrize(
    "written", ["", "30", "1h1d", "-5s", "1.5h", "30m1h", "0s", "5s\n", "9" * 5000 + "s"], ids=range(9)
)
def test_anything_else_is_no_duration(written):
    with pytest.raises(ValueError, match=r"duration"):
        durations.parse(written)
