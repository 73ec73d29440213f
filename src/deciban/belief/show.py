"""A belief as blocks and as plain data: the answer first, then why."""

import heapq
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from deciban.belief import logs
from deciban.belief.factors import Factor
from deciban.views import Bar, Block, Cell, Table, Text, decibans, number, percent, plural

if TYPE_CHECKING:
    from deciban.belief.belief import Belief

_HYPOTHESES_SHOWN = 8
_STEPS_SHOWN = 12
_STEPS_WORKED = 8
_NEARLY_ZERO, _NEARLY_ONE = 1e-300, 1 - 1e-15


def plain(name: object) -> Any:
    """A name as a JSON key or value."""
    return name if isinstance(name, str | int | float) else str(name)


def in_words(names: Sequence[object]) -> str:
    """Names as a phrase.

    >>> in_words(["a", "b", "c"])
    'a, b and c'
    """
    words = [str(name) for name in names[:_HYPOTHESES_SHOWN]]
    if len(names) > len(words):
        words.append(f"{len(names) - len(words):,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def span(interval: tuple[float, float], spell: Callable[[float], str] = number) -> str:
    return f"{spell(interval[0])} to {spell(interval[1])}"


def level_text(level: float) -> str:
    return f"{level * 100:g}% interval"


def from_log(value: float) -> str:
    """exp(value) as text, even beyond a float's range.

    >>> from_log(math.log(6.75)), from_log(-2000)
    ('6.75', '2.58e-869')
    """
    if -1e-4 < value < -1e-9:
        return f"{math.exp(value):.10g}"  # 0.99998 is not 1
    if math.isinf(value) or abs(value) < 700:
        return number(math.exp(value))
    power, digits = divmod(value / math.log(10), 1)
    return f"{10**digits:.3g}e{power:+.0f}"


def _hedged(chances: Iterable[float], log_scores: Sequence[float]) -> list[float]:
    """The chances, without the certainties that are only a float's rounding."""
    most = 1.0 if len(log_scores) - log_scores.count(-math.inf) == 1 else _NEARLY_ONE
    return [
        0.0 if score == -math.inf else min(max(float(chance), _NEARLY_ZERO), most)
        for chance, score in zip(chances, log_scores, strict=True)
    ]


def shown_chances(belief: "Belief") -> dict[Any, float]:
    return dict(zip(belief, _hedged(belief.probabilities.values(), belief.log_scores), strict=True))


def _headline(belief: "Belief", chances: Mapping[Any, float]) -> Text:
    chance = percent(chances[belief.most_probable])
    if belief.ties:
        headline = f"A tie: {in_words(belief.ties)}, {chance} each"
    else:
        headline = f"Most probable: {belief.most_probable}, {chance}"
    if belief.hypothesis not in (belief.ties or [belief.most_probable]):
        headline = f"Probability of {belief.hypothesis}: {percent(chances[belief.hypothesis])}. {headline}"
    return Text(headline, "headline")


def _shown(belief: "Belief") -> list[Any]:
    """The hypotheses that get a line of their own."""
    leaders = [name for name, _ in belief.top(_HYPOTHESES_SHOWN + (len(belief) == _HYPOTHESES_SHOWN + 1))]
    return list(dict.fromkeys([*leaders, belief.hypothesis, belief.against]))


def _ranking(belief: "Belief", chances: Mapping[Any, float]) -> Table:
    shown = _shown(belief)
    lines = [(str(name), chances[name]) for name in shown]
    if len(belief) > len(shown):
        rest = math.fsum(chance for name, chance in chances.items() if name not in shown)
        lines.append((plural(len(belief) - len(shown), "other"), rest))
    return Table(("", "", ""), [(name, percent(chance), Bar(chance)) for name, chance in lines], align="lrl")


def _working(belief: "Belief", factors: Sequence[Factor]) -> list[Block]:
    """One table for each piece of evidence, whose prior is the posterior of the last."""
    names, shown = list(belief), set(_shown(belief))
    log_prior = factors[0].log_scores
    tables: list[Block] = []
    for count, factor in enumerate(factors[1:], 1):
        products = [before + score for before, score in zip(log_prior, factor.log_scores, strict=True)]
        total, posterior = logs.log_sum(products), _hedged(logs.softmax(products), products)
        rows: list[Sequence[Cell]] = [
            (str(name), *map(from_log, figures), percent(chance), Bar(chance))
            for name, chance, *figures in zip(
                names, posterior, log_prior, factor.log_scores, products, strict=True
            )
            if name in shown
        ]
        if hidden := [place for place, name in enumerate(names) if name not in shown]:
            before, after = (logs.log_sum([column[at] for at in hidden]) for column in (log_prior, products))
            rest = math.exp(after - total)
            label = plural(len(hidden), "other")
            rows.append((label, from_log(before), "", from_log(after), percent(rest), Bar(rest)))
        rows.append(("sum", "", "", from_log(total), "", ""))
        columns = (
            "",
            "prior",
            "× ratio" if factor.is_ratio else "× likelihood",
            "= product",
            "posterior",
            "",
        )
        tables.append(Table(columns, rows, f"Step {count}: {factor.name}", "lrrrrl"))
        log_prior = [product - total for product in products]
    return tables


def weights(belief: "Belief", in_order: bool) -> list[tuple[str, float]]:
    """The decibans of the prior, the strongest steps, and the weak rest as one. They add up."""
    first, second = belief.compared
    prior, *steps = [
        (name, logs.weight(scores[first], scores[second])) for name, scores, *_ in belief.factors
    ]
    room = _STEPS_SHOWN + (len(steps) == _STEPS_SHOWN + 1)
    strongest = heapq.nlargest(room, range(len(steps)), key=lambda place: abs(steps[place][1]))
    lines = [prior, *(steps[place] for place in (sorted(strongest) if in_order else strongest))]
    if rest := [weight for place, (_, weight) in enumerate(steps) if place not in strongest]:
        lines.append((f"{len(rest):,} weaker ones", sum(rest)))
    return lines


def _weighing(belief: "Belief", with_odds: bool) -> Table:
    lines = [*weights(belief, in_order=with_odds), ("posterior" if with_odds else "total", belief.decibans)]
    scale = max((abs(weight) for _, weight in lines if math.isfinite(weight)), default=0) or 1
    rows: list[Sequence[Cell]] = []
    for place, (name, weight) in enumerate(lines):
        sign = "" if place == 0 else "= " if place == len(lines) - 1 else "× "
        odds = [sign + from_log(weight / logs.DECIBANS_PER_NAT)] if with_odds else []
        rows.append((name, *odds, decibans(weight), Bar(max(-1.0, min(1.0, weight / scale)))))
    pair = f"{belief.hypothesis} against {belief.against}"
    if with_odds:
        return Table(("", "odds × likelihood ratios", "weight", ""), rows, f"Odds on {pair}", "lrrl")
    return Table(("", "", ""), rows, f"Weight of evidence for {pair} (10 db is a factor of 10)", "lrl")


def belief_blocks(belief: "Belief") -> list[Block]:
    factors = belief.factors
    by_hand = all(factor.values is not None for factor in factors)
    notes = list(belief.notes)
    chances = shown_chances(belief)
    blocks: list[Block] = [_headline(belief, chances)]
    if by_hand and 1 < len(factors) <= 1 + _STEPS_WORKED:
        blocks += _working(belief, factors)
    elif len(belief) > 1:
        blocks.append(_ranking(belief, chances))
    if len(factors) > 1 and len(belief) > 1:
        blocks.append(_weighing(belief, with_odds=by_hand))
    if len(factors) > 1 and (log_evidence := belief.log_evidence) is not None:
        blocks.append(Text(f"Probability of the evidence: {from_log(log_evidence)}"))
    if by_hand and len(factors) > 2:
        notes.append("This takes the pieces of evidence as independent once the hypothesis is known.")
    return blocks + [Text(note, "note") for note in notes]


def _by_name(figures: Any) -> dict[Any, float]:
    return {plain(name): float(figure) for name, figure in figures.items()}


def belief_data(belief: "Belief") -> dict[str, Any]:
    evidence = belief.evidence_probability
    return {
        "probabilities": _by_name(belief.probabilities),
        "most_probable": plain(belief.most_probable),
        "ties": list(map(plain, belief.ties)),
        "hypothesis": plain(belief.hypothesis),
        "against": plain(belief.against),
        "decibans": belief.decibans,
        "steps": [step._asdict() | {"log_scores": _by_name(step.log_scores)} for step in belief.steps],
        "evidence_probability": None if evidence is None else float(evidence),
        "log_evidence": belief.log_evidence,
        "notes": list(belief.notes),
    }
