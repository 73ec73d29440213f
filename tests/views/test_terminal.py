from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from deciban.views import Bar, Table, terminal

WORDS = st.text("ab漢é%", min_size=1, max_size=50)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(WORDS, st.floats(-1, 1).map(Bar), WORDS), min_size=1, max_size=4),
    st.sampled_from(["", "rll"]),
)
def test_long_tables_are_laid_out_as_rich_would(rows, align):
    blocks = [Table(["", "state", "p"], rows, "Title", align)]
    by_rich = terminal.to_text(blocks)
    with patch.object(terminal, "_LONG", 0):
        assert terminal.to_text(blocks).rstrip() == by_rich.rstrip()
