"""From messages to verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from deciban.classify.bags import ONCE, Bag
from deciban.classify.evidence import BagEvidence, Scoring
from deciban.classify.scorer import Scorer
from deciban.compiled import uncompiled
from deciban.mail.database import HAM, SPAM, Database, Summary
from deciban.mail.features import Passages, message_features, word_scores
from deciban.mail.letter import Letter
from deciban.mail.mailboxes import Message, in_batches
from deciban.mail.model import CLASSES, counts_of, rows_of, scorer_of, too_young
from deciban.mail.passages import passages
from deciban.mail.results import Thresholds, Verdict

#: Up to so many messages are scored sooner by plain Python than Numba could be loaded.
FEW_MESSAGES = 8
NO_EVIDENCE = "the store knows nothing in this message"


def _explained(verdict: Verdict, scorer: Scorer, message: Passages, bag: Bag) -> Verdict:
    from deciban.belief import Belief

    (evidence,), steps = scorer.evidence, []
    assert isinstance(evidence, BagEvidence)
    if not verdict.reason:
        scores = evidence.feature_scores(bag, Scoring(rows_of(bag), 2), np.array([[HAM, SPAM]]))
        steps = [*word_scores(message, scores), ("(calibration)", scorer.bias)]
    belief = Belief.from_log_scores(CLASSES, scorer.prior.tolist(), [(n, s.tolist()) for n, s in steps])
    return replace(verdict, explanation=belief.explain("spam", against="ham"))


def _verdicts(scorer: Scorer, bag: Bag, messages: Sequence[Message], thresholds: Thresholds) -> list[Verdict]:
    probabilities, informed = scorer.answers(rows_of(bag), scorer.prior)
    logs = np.log10(np.maximum(probabilities, np.finfo(float).tiny))
    figures = probabilities[:, SPAM].tolist(), (10 * (logs[:, SPAM] - logs[:, HAM])).tolist()
    return [
        Verdict(thresholds.judge(probability), probability, odds, "", message.source)
        if knows
        else Verdict("unsure", probability, odds, NO_EVIDENCE, message.source)
        for message, probability, odds, knows in zip(messages, *figures, informed, strict=True)
    ]


def _check_one(database: Database, message: Message, thresholds: Thresholds, explain: bool) -> Verdict:
    """In plain Python, from the counts of just this message's features."""
    read = passages(Letter.of(message.raw))
    with uncompiled():
        bag = message_features([read])
        counts = counts_of(database, bag.keys)
        scorer, keys = scorer_of(database.summary(), counts), counts.keys[counts.firsts()]
        known = Bag(keys, ONCE, np.array([0, len(keys)]))  # the others would take time and weigh nothing
        (verdict,) = _verdicts(scorer, known, [message], thresholds)
        return _explained(verdict, scorer, read, bag) if explain else verdict


def _check_many(
    database: Database, messages: Iterable[Message], thresholds: Thresholds, explain: bool
) -> Iterator[Verdict]:
    scorer = scorer_of(database.summary(), database.counts())
    for batch in in_batches(messages):
        read = [passages(Letter.of(message.raw)) for message in batch]
        bag = message_features(read)
        for at, verdict in enumerate(_verdicts(scorer, bag, batch, thresholds)):
            yield _explained(verdict, scorer, read[at], bag[at : at + 1]) if explain else verdict


def check_messages(
    database: Database | None, messages: Iterable[Message], thresholds: Thresholds, explain: bool
) -> Iterator[Verdict]:
    summary, rest = database.summary() if database else Summary.blank(), iter(messages)
    if reason := too_young(summary):
        yield from (Verdict("unsure", 0.5, 0.0, reason, message.source) for message in rest)
        return
    assert database is not None
    if len(first := list(islice(rest, FEW_MESSAGES + 1))) <= FEW_MESSAGES:
        yield from (_check_one(database, message, thresholds, explain) for message in first)
    else:
        yield from _check_many(database, chain(first, rest), thresholds, explain)
