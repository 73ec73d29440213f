"""What the filter answers."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from deciban.errors import DecibanError
from deciban.views import Bar, Block, Cell, Facts, Table, Text, Viewable, decibans, percent, plural

if TYPE_CHECKING:
    from deciban.belief import Belief

Judgement = Literal["spam", "ham", "unsure"]

_WORDS_SHOWN = 15


@dataclass(frozen=True)
class Thresholds:
    """The probabilities of spam from which a message is spam, and below which it is ham.

    At 99%, a lost good message costs as much as 99 missed spams.

    >>> [Thresholds().judge(p) for p in (0.999, 0.9, 0.01)]
    ['spam', 'unsure', 'ham']
    """

    spam: float = 0.99
    ham: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.ham <= self.spam <= 1:
            raise DecibanError(
                f"The thresholds are {self.ham:g} for ham and {self.spam:g} for spam. "
                "Give probabilities from 0 to 1, with ham's no higher than spam's."
            )

    def judge(self, probability: float) -> Judgement:
        return "spam" if probability >= self.spam else "ham" if probability < self.ham else "unsure"


@dataclass(frozen=True)
class Verdict(Viewable):
    """The judgement on one message, with the probability of spam."""

    verdict: Judgement
    probability: float  # of spam
    decibans: float  # the odds of spam
    reason: str = ""  # why no verdict could be reached, whatever the thresholds
    source: str = ""
    explanation: "Belief | None" = None  # its steps add up to `decibans`

    def header(self) -> str:
        """The value of the X-Deciban header. It holds nothing from the message."""
        figures = f"{self.verdict}; probability={self.probability:.6f}; decibans={self.decibans:+z.1f}"
        return f'{figures}; reason="{self.reason}"' if self.reason else figures

    def line(self) -> str:
        words = f"{self.verdict:6} {percent(self.probability):>9}  {self.source}".rstrip()
        words = "".join(letter if letter.isprintable() else "�" for letter in words)
        return f"{words}  ({self.reason})" if self.reason else words

    def _steps(self) -> list[tuple[str, float]]:
        steps = [] if self.explanation is None else self.explanation.steps
        return sorted(((step.name, step.decibans) for step in steps), key=lambda step: -abs(step[1]))

    def view(self) -> list[Block]:
        blocks: list[Block] = [Text(self.line(), "headline")]
        if steps := self._steps():
            shown, rest = steps[:_WORDS_SHOWN], steps[_WORDS_SHOWN:]
            widest = abs(shown[0][1]) or 1
            rows: list[list[Cell]] = [[name, decibans(value), Bar(value / widest)] for name, value in shown]
            if rest:
                rows.append([plural(len(rest), "other word"), decibans(sum(value for _, value in rest)), ""])
            rows.append(["sum", decibans(self.decibans), ""])
            blocks.append(Table(["evidence", "for spam", ""], rows, align="lrl"))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        data = {name: value for name, value in vars(self).items() if name != "explanation"}
        if self.explanation is not None:
            data["explanation"] = [{"name": name, "decibans": value} for name, value in self._steps()]
        return data


@dataclass(frozen=True)
class Status(Viewable):
    """What a store holds. The accuracy is that on its own messages, each judged as if it were new."""

    store: str
    spam: int
    ham: int
    features: int
    accuracy: float | None
    reason: str  # why it gives no verdicts yet

    def view(self) -> list[Block]:
        facts = [("Store", self.store), ("Spam", f"{self.spam:,}"), ("Ham", f"{self.ham:,}")]
        facts.append(("Features", f"{self.features:,}"))
        if self.accuracy is not None:
            facts.append(("Left-out accuracy", percent(self.accuracy)))
        return [Facts(facts), *([Text(f"No verdicts yet: {self.reason}.", "warning")] if self.reason else [])]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Changes(Viewable):
    """What became of the messages, once all of it is safely on disk."""

    learnt: int = 0
    corrected: int = 0  # had been learnt with the other label
    known: int = 0  # had been learnt with this label
    forgotten: int = 0
    unknown: int = 0  # were to be forgotten, but had never been learnt
    conflicts: int = 0  # were given as both spam and ham, and count as ham
    kept: int = 0  # have left the folders, but the store cannot do without them
    spam: int = 0  # now in the store
    ham: int = 0
    reason: str = ""  # why the store gives no verdicts yet

    @property
    def changed(self) -> bool:
        return bool(self.learnt or self.corrected or self.forgotten)

    def lines(self) -> list[str]:
        sentences = [
            (self.learnt, "Learnt {}."),
            (self.corrected, "Corrected the label of {}."),
            (self.forgotten, "Forgot {}."),
            (self.known, "Already knew {}."),
            (self.unknown, "Never learnt {}, so there was nothing to forget."),
            (self.conflicts, "Found {} among both spam and ham; ham counts."),
            (self.kept, "Kept {} that left the folders, since too few would remain."),
        ]
        lines = [text.format(plural(count, "message")) for count, text in sentences if count]
        lines += [] if self.changed else ["Nothing changed."]
        lines.append(f"The store holds {self.spam:,} spam and {self.ham:,} ham.")
        return lines + ([f"No verdicts yet: {self.reason}."] if self.reason else [])

    def view(self) -> list[Block]:
        return [Text(" ".join(self.lines()))]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
