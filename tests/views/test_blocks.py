import math
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.views import Bar, Facts, Table, Text, number, percent
from deciban.views.charts import Bars, Panels
from deciban.views.html import to_html
from deciban.views.page import Heading, to_page, write_page
from deciban.views.terminal import to_text

MARKUP = '<script>x</script> "[bold]" &amp; {{ 7 }} :smile: $a$'


def everywhere(text):
    return [Text(text, "warning"), Facts([(text, text)]), Table([text, ""], [[text, Bar(-0.5)]], text)]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_markup_stays_text():
    assert to_text(everywhere(MARKUP)).count(MARKUP) == 6
    for source in (to_html(everywhere(MARKUP)), to_page("", everywhere(MARKUP))):
        assert Page(source).texts.count(MARKUP) == 6
        assert "script" not in Page(source).tags


@given(st.text(st.characters(max_codepoint=0xFF), max_size=8))
def test_control_characters_never_reach_a_terminal(text):
    shown = to_text(everywhere(f"\x1b[2J{text}\x9b\r"))
    assert not any(ord(char) < 32 or 127 <= ord(char) < 160 for char in shown.replace("\n", ""))


def test_bars_are_as_long_as_their_shares():
    lines = to_text([Table([""], [[Bar(1)], [Bar(0.5)], [Bar(-0.25)], [Bar(7)]])]).splitlines()
    assert lines == ["█" * 16, "█" * 8, "░" * 4, "█" * 16]


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_a_doubt_is_never_rounded_away(probability):
    shown = percent(probability)
    assert shown[0] in "<>" or 0 < float(shown.removesuffix("%")) < 100


@given(st.floats(-1e12, 1e12))
def test_numbers_keep_their_digits(value):
    assert math.isclose(float(number(value).replace(",", "")), value, rel_tol=1e-3, abs_tol=1e-300)


def test_a_page_is_whole_and_loads_nothing(tmp_path):
    bars = Bars(["<b>"], [1], "</svg><script>")
    parts = [Heading(MARKUP), bars, Heading("b"), Panels([bars, bars], MARKUP), Heading("c"), Text("é\x00")]
    write_page(tmp_path / "report.html", MARKUP, parts)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert (page.tags.count("svg"), page.texts.count("<b>"), page.texts.count(MARKUP)) == (3, 3, 5)
    assert not {"script", "b"} & set(page.tags)
    links = [value for name, value in page.attributes if name in ("src", "href", "xlink:href")]
    assert all(link.startswith(("#", "data:")) for link in links)
    assert ("id", links[1][1:]) in page.attributes
    assert "é�" in page.texts


def test_a_page_that_fails_leaves_the_old_one(tmp_path):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="shape"):
        write_page(tmp_path / "report.html", "", [Bars(["a", "b"], [1, 2], starts=[1, 2, 3])])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
