"""The calculators: Bayes' rule, screening tests and rates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from deciban import belief as calculators
from deciban.belief import Belief, as_probability, bayes, vary_prior
from deciban.belief.typed import as_decimal
from deciban.cli.output import JsonFlag, note, show
from deciban.errors import DecibanError, listing
from deciban.views import Block, Text, Viewable

Repeated = Annotated[list[str] | None, Parameter(json_list=False)]
PlotFile = Annotated[Path | None, Parameter(help="Draw it, into an .svg or .png file.")]
CostsFile = Annotated[
    Path | None, Parameter(help="Choose an action, from a table with a row an action and a column a state.")
]
Threshold = Annotated[
    str | None, Parameter(help="The probability at which you would act; by default being the most probable.")
]
Level = Annotated[str, Parameter(help="How much probability a credible interval holds.")]


class _Report(Viewable):
    """An answer about a belief, with how much its prior matters and what to do about it."""

    def __init__(
        self, answer: Viewable, belief: Belief, threshold: str | None, vary: bool, costs: Path | None
    ):
        has_evidence = len(belief) > 1 and len(belief.factors) > 1
        self.answer, self.vary = answer, vary
        self.sweep = vary_prior(belief, threshold=threshold) if has_evidence or vary else None
        self.choice = calculators.Costs.read(costs).choose(belief) if costs else None

    def view(self) -> list[Block]:
        blocks = self.answer.view()
        if self.sweep and self.vary:
            blocks += self.sweep.view()
        elif self.sweep and self.sweep.flips_at is not None:
            blocks.append(Text(self.sweep.summary(), "note"))
        return blocks + (self.choice.view() if self.choice else [])

    def to_dict(self) -> dict[str, Any]:
        extras = {"prior_sweep": self.sweep, "choice": self.choice}
        return self.answer.to_dict() | {key: extra.to_dict() for key, extra in extras.items() if extra}


def _draw(path: Path | None, *results: Any) -> None:
    if path:
        from deciban.views.charts import Panels, save_chart

        charts = [result.chart() for result in results]
        save_chart(charts[0] if len(charts) == 1 else Panels(charts, columns=1), path)
        note(f"Drew {path}.")


def _named(option: str, default: str) -> tuple[str, list[str]]:
    """The name and the numbers of "name=0.6:0.1"."""
    name, _, numbers = option.rpartition("=")
    return name.strip() or default, numbers.split(":")


def _priors(options: Sequence[str]) -> dict[str, Any]:
    """A lone prior brings its opposite. Several without names are H1, H2, …"""
    priors: dict[str, Any] = {}
    for option in options:
        name, numbers = _named(option, "")
        if name and len(numbers) > 1:
            raise DecibanError(
                f"--prior {option} has several numbers. Give --prior NAME=P for each hypothesis."
            )
        if len(numbers) > 1 and all(number.strip().isdigit() for number in numbers):
            raise DecibanError(f"--prior {option} looks like odds. Give probabilities: odds of 1:4 are 1/5.")
        if name in priors:
            raise DecibanError(f"The hypothesis {name!r} has two priors. Give it one.")
        for number in numbers:
            priors[name or f"H{len(priors) + 1}"] = number
    if len(priors) > 1:
        return priors
    name, (number,) = _named(options[0], "H")
    chance = as_probability(number, f"The prior of {name!r}")
    return {name: chance, f"not {name}": float(1 - as_decimal(chance))}


def _piece(flag: str, option: str, belief: Belief) -> dict[str, dict[str, str]]:
    name, numbers = _named(option, f"evidence {len(belief.factors)}")
    if flag == "--ratio" and len(numbers) == 1 and len(belief) == 2:
        numbers.append("1")
    if len(numbers) != len(belief):
        other_form = ", or give --evidence-probability" if len(numbers) == 1 and len(belief) == 2 else ""
        raise DecibanError(
            f"{flag} {option} needs {len(belief)} numbers with colons between, one for each of "
            f"{listing(belief)}, but has {len(numbers)}. Add the missing or drop the extra{other_form}."
        )
    return {name: dict(zip(belief, numbers, strict=True))}


def _from_evidence_probability(priors: Sequence[str], evidence: Sequence[str], overall: str) -> Belief:
    if len(priors) != 1 or len(evidence) != 1 or ":" in (priors[0] + " " + evidence[0].rpartition("=")[2]):
        raise DecibanError(
            "--evidence-probability goes with one --prior, and one --evidence that has one number: "
            "--prior 1/50000 --evidence 0.7 --evidence-probability 0.01"
        )
    (hypothesis, (prior,)), (name, (likelihood,)) = _named(priors[0], "H"), _named(evidence[0], "evidence")
    return bayes(prior, likelihood, overall, hypothesis, name)


def rule(
    table: Path | None = None,
    /,
    *,
    prior: Repeated = None,
    evidence: Repeated = None,
    ratio: Repeated = None,
    evidence_probability: Annotated[str | None, Parameter(alias="--marginal")] = None,
    seen: Repeated = None,
    absent: Repeated = None,
    hypothesis: str | None = None,
    against: str | None = None,
    vary: bool = False,
    threshold: Threshold = None,
    costs: CostsFile = None,
    plot: PlotFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Apply Bayes' rule, and show the working. Type numbers as 0.02, 2%, 1/50 or "1 in 50".

    Examples:
      deciban rule --prior cavity=0.2 --evidence toothache=0.6:0.1 --evidence catch=0.9:0.2
      deciban rule --prior 1/50000 --evidence 0.7 --evidence-probability 0.01
      deciban rule faults.csv --seen clicks --absent "dim lights"

    Parameters
    ----------
    table
        A row a hypothesis: its name, its prior, and a column of likelihoods for each piece of evidence.
    prior
        [NAME=]P. Give one for a hypothesis against its opposite, or one for each hypothesis.
    evidence
        [NAME=]P:P…, its probability under each hypothesis in turn. Repeat it for more evidence.
    ratio
        [NAME=]R, evidence given as a likelihood ratio for the first hypothesis.
    evidence_probability
        P(evidence), in place of its probability under the other hypotheses.
    seen
        A column of the table that was observed. With --seen or --absent, only the named columns count.
    absent
        A column of the table that was looked for and not found.
    hypothesis
        Show the odds on this one; by default the first of two, or the most probable of more.
    against
        Show the odds against this one.
    vary
        Show the posterior across a range of priors.
    """
    evidence, ratio = evidence or [], ratio or []
    if bool(table) == bool(prior):
        raise DecibanError(
            "Give either --prior or a table of hypotheses, as in: --prior 0.2 --evidence 0.6:0.1"
        )
    if (seen or absent) and not table:
        raise DecibanError("--seen and --absent name a table's columns. Give the table, or use --evidence.")
    if evidence_probability is not None:
        belief, evidence = _from_evidence_probability(prior or [], evidence, evidence_probability), []
    elif table:
        belief = calculators.read_hypotheses(table, seen or (), absent or ())
    else:
        belief = Belief(_priors(prior or []))
    for option in evidence:
        belief = belief.update(_piece("--evidence", option, belief))
    for option in ratio:
        belief = belief.weigh(_piece("--ratio", option, belief))
    if len(belief) == 2 and hypothesis is None and against is None:
        hypothesis = next(iter(belief))
    belief = belief.explain(hypothesis, against)
    report = _Report(belief, belief, threshold, vary, costs)
    _draw(plot, belief, *([report.sweep] if vary else []))
    show(report, as_json)


def screen(
    *,
    prevalence: str | None = None,
    sensitivity: Repeated = None,
    specificity: Repeated = None,
    tp: Repeated = None,
    fn: Repeated = None,
    fp: Repeated = None,
    tn: Repeated = None,
    results: Annotated[Repeated, Parameter(alias="--result", allow_leading_hyphen=True)] = None,
    people: str | None = None,
    level: Level = "95%",
    vary: bool = False,
    threshold: Threshold = None,
    costs: CostsFile = None,
    plot: PlotFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what a test result means. Type numbers as 0.02, 2%, 1/50 or "1 in 50".

    Examples:
      deciban screen --prevalence 0.1% --sensitivity 99% --specificity 99%
      deciban screen --prevalence 1% --tp 45 --fn 5 --fp 5 --tn 45 --plot test.svg
      deciban screen --prevalence 0.1% --sensitivity 99% --specificity 99% --results positive,negative

    Parameters
    ----------
    prevalence
        The share of people like this one who have the condition.
    sensitivity
        P(positive | condition). Repeat it, and the specificity, for several tests in a row.
    specificity
        P(negative | no condition).
    tp
        A study's true positives. Its four counts replace sensitivity and specificity, and give intervals.
    fn
        Its false negatives.
    fp
        Its false positives.
    tn
        Its true negatives.
    results
        The results in order, like positive,negative or +-. One test is repeated for each.
    people
        How many people to imagine; by default 100,000, or more for a rare condition.
    vary
        Show the answer across a range of prevalences.
    """
    answer = calculators.screen(
        prevalence,
        sensitivity,
        specificity,
        tp=tp,
        fn=fn,
        fp=fp,
        tn=tn,
        results=results,
        people=people,
        level=level,
    )
    report = _Report(answer, answer.belief, threshold, vary, costs)
    _draw(plot, answer)
    show(report, as_json)


def rate(
    first: str,
    second: str | None = None,
    /,
    *,
    prior: str = "flat",
    above: str | None = None,
    level: Level = "95%",
    plot: PlotFile = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a rate from counts, or compare two.

    Examples:
      deciban rate 7/20
      deciban rate 7/20 12/25 --plot rates.svg

    Parameters
    ----------
    first
        Successes out of trials, like 7/20.
    second
        Another group's counts, to compare with.
    prior
        flat, jeffreys, or imagined successes and failures like 2:8.
    above
        Also give the probability that the rate exceeds this.
    """
    answer = calculators.rate(first, second, prior=prior, level=level, above=above)
    _draw(plot, answer)
    show(answer, as_json)
