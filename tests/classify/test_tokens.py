from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban.classify import tokenize
from deciban.classify.bags import FAMILY_MASK
from deciban.classify.strings import Strings
from deciban.classify.tokens import text_features
from deciban.compiled import uncompiled
from tests.classify.twins import slow_families, slow_tokens

TRICKY = "aB1 _.\n\0éé\u0301ßẞİıﬁ…Ｘ½ΣςяЯ한\u1112\u1161\u11ab退ｶﾞ्हिก่👍🏽\u200d\u200b\ufe0f\u00ad\u0323"
any_text = st.one_of(st.text(max_size=40), st.text(TRICKY, max_size=30), st.text("ab! ", max_size=60))


@given(any_text)
@settings(max_examples=400)
def test_tokens_equal_the_slow_ones(text):
    assert tokenize(text) == slow_tokens(text)


@given(st.lists(any_text, max_size=5))
@settings(max_examples=150)
def test_features_are_those_of_the_definition(texts):
    bag = text_features(Strings.of(texts), rich=True)
    found = [bag[row : row + 1].keys for row in range(len(texts))]
    expected = [slow_families(text) for text in texts]
    for family in range(3):
        ours = [set(keys[keys & FAMILY_MASK == family].tolist()) for keys in found]
        slow = [families[family] for families in expected]
        assert [[len(a & b) for a in ours] for b in ours] == [[len(a & b) for a in slow] for b in slow]
    assert all(len(set(keys.tolist())) == len(keys) for keys in found)


@given(any_text)
def test_counted_tokens(text):
    bag = text_features(Strings.of([text]), rich=False, counted=True)
    assert bag.amounts.tolist() == list(Counter(slow_tokens(text)).values())


@pytest.mark.parametrize("text", ["".join(map(chr, range(33, 127))) * 3, "a b c d e f g", "abc" * 5000, "!"])
def test_texts_that_are_densest_in_features(text):
    assert len(text_features(Strings.of([text]), rich=True).keys) == sum(map(len, slow_families(text)))


def test_scripts():
    assert tokenize("हिन्दी भाषा") == ["हिन्दी", "भाषा"]
    assert set(tokenize("我要退款")) & set(tokenize("请帮我退款")) == {"我", "退", "款"}
    assert tokenize("C#") != tokenize("C++")
    assert tokenize("caf\u00e9") == tokenize("CAFE\u0301") == ["café"]
    assert tokenize("half \ud83d") == ["half", "?"]


def test_plain_python_gives_the_same_features():
    texts = Strings.of(["Cheap MEDS now, 退款 ﬁn 👍", "", "again again"])
    with uncompiled():
        plain = text_features(texts, rich=True)
    assert np.array_equal(plain.keys, text_features(texts, rich=True).keys)
