"""What a classifier says after it has learnt, forgotten or been calibrated."""

from dataclasses import dataclass, fields
from typing import Any

from deciban.classify.layout import Layout
from deciban.classify.model import Model
from deciban.classify.policy import Policy
from deciban.classify.quality import LeftOut
from deciban.classify.rows import Label
from deciban.views import Bar, Block, Facts, Table, Text, Viewable, number, percent, plural

_CLASSES_SHOWN = 20
_COLUMNS_NAMED = 12  # for each role


def class_rows(model: Model) -> dict[Label, float]:
    rows = (int(count) if count % 1 == 0 else count for count in model.tally.class_rows.tolist())
    return dict(zip(model.tally.classes, rows, strict=True))


def left_out_reasons(layout: Layout) -> dict[str, str]:
    return {column.name: column.reason for column in layout.columns if column.reason}


def roles_table(roles: dict[str, str], reasons: dict[str, str]) -> Table:
    by_role: dict[str, list[str]] = {}
    for name, role in roles.items():
        by_role.setdefault(role, []).append(f"{name} ({reasons[name]})" if name in reasons else name)

    def some(names: list[str]) -> str:
        more = len(names) - _COLUMNS_NAMED
        return ", ".join(names[:_COLUMNS_NAMED]) + (f" and {more:,} more" if more > 0 else "")

    return Table(("role", "columns"), [(role, some(names)) for role, names in by_role.items()], align="ll")


@dataclass(frozen=True, repr=False)
class Report(Viewable):
    """`accuracy` and `log_loss` are those of the rows just given, each scored as if never learnt."""

    action: str
    rows: int
    skipped: int  # for want of a label
    kind: str
    classes: dict[Label, float]  # the rows that the model now has of each
    roles: dict[str, str]
    ignored: dict[str, str]  # the columns that were left out unasked, with the reasons
    accuracy: float | None
    log_loss: float | None
    policy: Policy | None
    notes: list[str]

    @classmethod
    def of(
        cls, action: str, model: Model, rows: int, skipped: int, left_out: LeftOut | None, notes: list[str]
    ) -> "Report":
        layout = model.layout
        accuracy, log_loss = (left_out.accuracy, left_out.log_loss) if left_out else (None, None)
        described = layout.kind, class_rows(model), dict[str, str](layout.roles), left_out_reasons(layout)
        return cls(action, rows, skipped, *described, accuracy, log_loss, model.policy, notes)

    def view(self) -> list[Block]:
        total, classes = sum(self.classes.values()), plural(len(self.classes), "class", "classes")
        now = (
            f" of {classes}"
            if self.action == "Learnt"
            else f". The model has {number(total, 7)} rows of {classes}"
        )
        blocks: list[Block] = [Text(f"{self.action} {plural(self.rows, 'row')}{now}.", "headline")]
        if self.accuracy is not None and self.log_loss is not None:
            quality = [
                ("Leave-one-out accuracy", percent(self.accuracy)),
                ("Leave-one-out log-loss", number(self.log_loss, 3)),
            ]
            blocks.append(Facts(quality))
        if self.action == "Learnt":
            ranked = sorted(self.classes.items(), key=lambda item: -item[1])
            shown: list[Any] = [
                (str(c), number(n, 7), Bar(n / ranked[0][1])) for c, n in ranked[:_CLASSES_SHOWN]
            ]
            if rest := ranked[_CLASSES_SHOWN:]:
                shown.append((f"{len(rest):,} more", number(sum(n for _, n in rest), 7), ""))
            blocks += [
                Table(("class", "rows", ""), shown, align="lrl"),
                roles_table(self.roles, self.ignored),
            ]
        return [
            *blocks,
            *(self.policy.view() if self.policy else []),
            *(Text(note, "warning") for note in self.notes),
        ]

    def to_dict(self) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        return data | {"policy": self.policy and self.policy.to_dict()}

    __repr__ = Viewable.__str__
