from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban import DecibanError
from deciban.belief import as_probability, parse_number
from deciban.belief.typed import as_count, as_level, parse_counts


@pytest.mark.parametrize(
    "text",
    [
        *("0.002", ".002", "0,002", "2e-3", "2E-3", "0.2%", "0,2 %", "0.2 percent", "2‰", " 1/500 "),
        *("1 / 500", "1 in 500", "1 IN 500", "2 out of 1,000", "200 per 100\u202f000", "2,000/1,000,000"),
        *("2000 of 1.000.000", "2 in 1'000", "2,5 in 1.250,0"),
    ],
)
def test_spellings_of_one_number(text):
    assert parse_number(text) == Fraction(1, 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("likely", "not a number"),
        ("nan", "not a number"),
        ("1/2/3", "not a number"),
        ("1:4", "odds or a share"),
        ("1e999999999", "not a number"),
        ("1e999", "finite"),
        ("1e-999", "too small"),
        ("1/0", "divides by zero"),
        ("1 in 50.000", "thousands or decimals"),
        ("9" * 5000, "5,000 characters"),
        ("99", "Did you mean 99%"),
        ("-0.1", "from 0 to 1"),
        ("101%", "from 0 to 1"),
        (None, "not a number"),
        (float("nan"), "finite"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_place_and_the_cause(text, cause):
    with pytest.raises(DecibanError, match=f"^The prior .*{cause}"):
        as_probability(text, "The prior")


@given(st.integers(0, 10**12), st.integers(1, 10**12), st.sampled_from(["/", " in ", " out of "]))
def test_counts_come_back(top, bottom, between):
    assert parse_counts(f"{top:,}{between}{bottom}") == (top, bottom)
    assert parse_number(f"{top}{between}{bottom:,}") == Fraction(top, bottom)


@given(st.floats(0, 1))
def test_floats_come_back(value):
    assert as_probability(repr(value)) == value


@given(st.text("0123456789.,%/e- in", max_size=12) | st.text(max_size=6))
def test_any_text_is_a_probability_or_our_error(text):
    try:
        assert 0 <= as_probability(text) <= 1
    except DecibanError as error:
        assert str(error).startswith("The probability is")


@pytest.mark.parametrize("count", [-1, 2.5, "1.000", 1e13])
def test_bad_counts(count):
    with pytest.raises(DecibanError, match="The count is"):
        as_count(count)


def test_a_level_is_not_certain():
    with pytest.raises(DecibanError, match="strictly between"):
        as_level("100%")
