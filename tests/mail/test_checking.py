import math
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.mail import figures, messages
from deciban.classify import tokenize
from deciban.classify.bags import FAMILY_MASK
from deciban.compiled import uncompiled
from deciban.mail import SpamFilter
from deciban.mail.features import message_features
from deciban.mail.letter import Letter
from deciban.mail.passages import BODY_FIELDS, TEXT, passages
from tests.mail.examples import HAM, MEETING, PRIZE, SPAM

FOREIGN = "Subject: Straße ﬁn\n\nहिन्दी भाषा 我要退款 e\u0301 👍\u200d free cash".encode()


def test_verdicts(trained):
    spam, ham = trained.check(PRIZE), trained.check(MEETING)
    assert (spam.verdict, ham.verdict) == ("spam", "ham")
    assert ham.decibans == pytest.approx(10 * math.log10(ham.probability / (1 - ham.probability)))


def test_plain_python_gives_the_compiled_keys_and_scores(trained):
    batch = [FOREIGN, PRIZE, MEETING, b"", *SPAM[:4], *HAM[:4]]
    read = [passages(Letter.of(raw)) for raw in batch]
    with uncompiled():
        plain = message_features(read)
    assert np.array_equal(plain.keys, message_features(read).keys)
    together = [verdict.decibans for verdict in trained.check_all(batch)]
    assert [trained.check(raw).decibans for raw in batch] == pytest.approx(together, abs=1e-9)


def test_features_are_the_words_and_pairs_of_each_passage():
    found, expected = passages(Letter.of(PRIZE)), [0, 0, 0, 0]
    for name, text in found.items():
        words, is_content = tokenize(text), name in (TEXT, *BODY_FIELDS)
        expected[0 if is_content else 3] += len(set(words))
        expected[1 if is_content else 3] += len(set(zip(["", *words], [*words, ""], strict=True)))
    keys = message_features([found]).keys
    assert np.bincount((keys & FAMILY_MASK).astype(int)).tolist() == expected
    assert len(set(keys.tolist())) == len(keys)


def test_one_message_needs_no_compiler(trained):
    script = (
        "import sys; from deciban.mail import SpamFilter\n"
        "verdict = SpamFilter(sys.argv[1]).check(sys.stdin.buffer.read(), explain=True)\n"
        "print(verdict.verdict, *{'numba', 'scipy', 'polars'} & set(sys.modules))"
    )
    long = PRIZE.replace(b"</p>", FOREIGN + b"".join(b" %d" % n for n in range(50_000)))
    done = subprocess.run([sys.executable, "-c", script, trained.store], input=long, capture_output=True)
    assert done.stdout.split() == [trained.check(long).verdict.encode()], done.stderr


def test_an_explanation_adds_up(trained):
    verdict = trained.check(PRIZE, explain=True)
    steps = {step.name: step.decibans for step in verdict.explanation.steps}
    assert sum(steps.values()) == pytest.approx(verdict.decibans)
    assert steps["cash"] > 0 and steps["subject: prize"] > 0
    assert trained.check(MEETING, explain=True).explanation.decibans < 0


def test_empty_and_young_stores_and_unknown_words_are_unsure(trained, tmp_path):
    mail = SpamFilter(tmp_path / "store")
    assert "0 spam and 0 ham" in mail.check(PRIZE).reason and not mail.store.exists()
    mail.learn(spam=SPAM, ham=HAM[:3])
    young, blank = mail.check(SPAM[0], explain=True), trained.check(b"", explain=True)
    assert (young.verdict, young.probability) == ("unsure", 0.5) and "16 spam and 3 ham" in young.reason
    assert blank.verdict == "unsure" and "knows nothing" in blank.reason


def test_other_filters_and_the_place_of_collection_do_not_count(tmp_path):
    stamp = b"X-Spam-Status: %s\nX-Deciban: %s\nDelivered-To: %s@example.org\nReceived: by %s.example\n"
    as_spam, as_ham = stamp % ((b"spam",) * 4), stamp % ((b"ham",) * 4)
    mail = SpamFilter(tmp_path)
    mail.learn(spam=[as_spam + raw for raw in SPAM], ham=[as_ham + raw for raw in HAM])
    assert mail.check(as_spam + MEETING) == mail.check(as_ham + MEETING) == mail.check(MEETING)


def scores(store, split, spam=None):
    mail = SpamFilter(store)
    mail.learn(spam=messages(split, "train", "spam")[:spam], ham=messages(split, "train", "ham"))
    return [list(mail.check_all(messages(split, "test", label))) for label in ("ham", "spam")]


@pytest.mark.parametrize(
    ("split", "least"), [("standard", (0.993, -0.025, 0.94, 0.995)), ("drift", (0.95, -0.1, 0.6, 0.9))]
)
def test_quality_on_real_mail(data, tmp_path, split, least):
    ham, spam = (np.array([one.probability for one in side]) for side in scores(tmp_path, split))
    accuracy, loss, strict, loose = figures(ham, spam)
    assert (np.array([accuracy, -loss, strict, loose]) >= least).all(), (accuracy, loss, strict, loose)
    assert (ham >= 0.99).mean() <= 0.001


def test_imbalance_does_not_push_spam_to_ham(data, tmp_path):
    ham, spam = scores(tmp_path, "standard", spam=68)
    assert np.mean([one.verdict == "ham" for one in spam]) < 0.1
    assert np.mean([one.verdict == "spam" for one in ham]) < 0.002
